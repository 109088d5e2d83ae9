package ebb

import (
	"context"
	"runtime"
	"weak"
)

// runContext is the context of one run in a race. It is canceled if the run loses, and when its parent ends.
//
// The winner's result may still need its context, as a response's body does, and under Get nobody says when it no
// longer does. A parent keeps all of its children until it ends, so winners would pile up under one that lasts.
// Each is therefore unlinked from its parent once nothing refers to it.
type runContext struct {
	attemptContext
	cancel context.CancelFunc
	link   *parentLink // nil if it will be canceled in any case, or if the parent keeps no children
}

func newRunContext(parent context.Context, attempt int, noRelease bool) *runContext {
	r := &runContext{attemptContext: attemptContext{number: attempt}}
	if noRelease && parent.Done() != nil {
		r.link = &parentLink{Context: parent}
		parent = r.link
	}
	r.Context, r.cancel = context.WithCancel(parent)
	return r
}

// unlinkWhenUnused is for the winner. A context that is derived from it refers to it, and so keeps it linked.
func (r *runContext) unlinkWhenUnused() {
	if r.link == nil {
		return
	}
	// The pointer is weak because the parent's values may lead back to r, which would then never be unused.
	runtime.AddCleanup(r, func(link weak.Pointer[parentLink]) {
		if l := link.Value(); l != nil {
			l.unlink()
		}
	}, weak.Make(r.link))
}

// A parentLink stands between a parent and a child, and can part them without canceling the child.
// Package context links a child through its parent's AfterFunc method, if the parent has a Done channel of its own.
type parentLink struct {
	context.Context
	unlink func() bool
}

// neverDone is that channel. Only package context sees it, and asks AfterFunc when the parent ends.
var neverDone = make(chan struct{})

func (*parentLink) Done() <-chan struct{} { return neverDone }

func (p *parentLink) AfterFunc(cancelChild func()) (stop func() bool) {
	p.unlink = context.AfterFunc(p.Context, cancelChild)
	return p.unlink
}
