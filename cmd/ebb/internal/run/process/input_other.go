//go:build !linux

package process

import "os"

// leavesUnreadInput is false here: replaying a pipe may take bytes that its other readers would have had.
const leavesUnreadInput = false

func newSource(f *os.File) source { return &readAhead{stream: f} }
