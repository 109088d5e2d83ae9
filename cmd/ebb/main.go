// Command ebb tests retry policies in simulation, and retries commands with them.
package main

import (
	"os"

	"github.com/ebbretry/ebb/cmd/ebb/internal/cli"
)

func main() { os.Exit(cli.Main()) }
