package ebb_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/ebbretry/ebb"
)

func ExampleGate() {
	ctx := context.Background()
	render := func(context.Context) error { return nil }

	var gate ebb.Gate
	err := gate.Do(ctx, render)
	if errors.Is(err, ebb.ErrBusy) {
		fmt.Println("not rendered; try again later")
	}
	fmt.Println(gate.State().Position)
	// Output: open
}
