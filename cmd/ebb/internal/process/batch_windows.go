package process

func (g *group) killLeftovers() { g.kill() }

// killMarked has nothing to do: no process can leave its job object.
func killMarked(string) {}
