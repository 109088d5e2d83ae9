// Package yamldoc is the one place where ebb reads YAML or JSON. It turns
// bytes into a plain tree that remembers lines, and leaves every scalar as it
// was typed, so that the caller decides what "1.5" or "no" means.
package yamldoc

import "fmt"

// Kind says what a Node holds.
type Kind int

// The kinds of node.
const (
	Null   Kind = iota // nothing, "~" or "null"
	Scalar             // Text
	Map                // Fields
	List               // Items
)

// String names the kind as an error message would: "a list".
func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a mapping", "a list"}[k]
}

// A Node is one value of a document. Aliases share the nodes of their anchor,
// so a tree must not be changed.
type Node struct {
	Kind   Kind
	Line   int     // where the value starts, from 1
	Text   string  // a scalar as typed, less its quotes and escapes
	Quoted bool    // the scalar was written as a string: "3", not 3
	Block  bool    // the scalar follows a "|", so its lines are the file's, from Line+1
	Fields []Field // in the file's order, then those that a merge key adds
	Items  []*Node
}

// A Field is one entry of a mapping. Its Value is never nil.
type Field struct {
	Key   string
	Line  int // the key's line
	Value *Node
	// Later is the same key from a merge (<<) further down the mapping. YAML
	// ignores it, but Kubernetes' parser takes it in this field's place.
	Later *Field
}

// An Error says in one line why the input cannot be read. It may name a key or
// an anchor, but never quotes a value, which could be a secret.
type Error struct {
	Line    int // 0 if the fault has no one place
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}
