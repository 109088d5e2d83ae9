package process

// killLeftovers ends the command's job object. It does not find out whether anything was left in it.
func (g *group) killLeftovers() (found bool) {
	g.kill()
	return false
}

// tagged finds nothing, since ebb does not read other processes' environments on Windows.
func tagged(string) []int { return nil }

// killTagged has nothing to do: no process can leave its job object.
func killTagged(string) {}
