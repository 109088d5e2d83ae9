//go:build !linux

package process

import "os"

const leavesUnreadInput = false

func newSource(f *os.File) source { return &readAhead{stream: f} }
