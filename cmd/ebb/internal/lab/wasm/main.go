//go:build js

// Command wasm is the lab's simulators for a browser's worker. web/backend/worker.js runs it.
package main

import (
	"context"
	"syscall/js"

	"github.com/ebbretry/ebb/cmd/ebb/internal/lab"
)

func main() {
	js.Global().Set("ebbAnswer", js.FuncOf(func(_ js.Value, args []js.Value) any {
		name, body, send, done := args[0].String(), []byte(args[1].String()), args[2], args[3]
		// A callback must not block. The page cancels a call by ending its worker.
		go func() {
			lab.Answer(context.Background(), name, body, func(line []byte) { send.Invoke(string(line)) })
			done.Invoke()
		}()
		return nil
	}))
	select {}
}
