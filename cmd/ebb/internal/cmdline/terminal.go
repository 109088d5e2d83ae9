package cmdline

import (
	"os"

	"golang.org/x/term"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// TextWidth is the width of text in a pipe or file, and the most on a terminal.
const TextWidth = 100

// Stdout describes standard output.
func Stdout() report.Terminal {
	width, _, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width == 0 {
		return report.Terminal{Width: TextWidth}
	}
	color := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return report.Terminal{Width: min(width, TextWidth), Color: color}
}

// PrintFile copies a user's file to standard output: exactly, unless that is a terminal.
func PrintFile(data []byte) error {
	text := string(data)
	if term.IsTerminal(int(os.Stdout.Fd())) {
		text = report.PrintableLines(text)
	}
	_, err := os.Stdout.WriteString(text)
	return err
}
