//go:build !linux

package process

import (
	"io/fs"
	"os"
)

// writers is empty where other processes' files cannot be listed.
type writers struct{}

func writersOf(*os.File) writers                     { return writers{} }
func (writers) hold(*os.File) bool                   { return false }
func (writers) haveFinishingFilter(fs.FileInfo) bool { return false }
