package process

func (g *group) killLeftovers() (found bool) {
	g.kill()
	return false
}

func marked(string) []int { return nil }

// killMarked has nothing to do: no process can leave its job object.
func killMarked(string) {}
