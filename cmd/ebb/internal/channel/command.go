//go:build !js

package channel

import (
	"github.com/spf13/cobra"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cmdline"
)

// Command returns ebb channel. Its flags are the options of [Study], which the lab shares.
func Command() *cobra.Command { return cmdline.NewStudyCommand(Study).Command }
