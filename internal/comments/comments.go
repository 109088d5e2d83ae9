// Package comments removes the comments from policy text, for the library and for commands that take that text apart.
package comments

import "github.com/ebbretry/ebb/internal/lazy"

var comment = lazy.Regexp(`#[^\r\n]*`)

// Strip removes the text from each # to the end of its line.
func Strip(text string) string { return comment().ReplaceAllString(text, "") }
