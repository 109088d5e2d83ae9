//go:build !linux

package process

import "os"

func newSource(f *os.File) source { return &readAhead{stream: f} }
