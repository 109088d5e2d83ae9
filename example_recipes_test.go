package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
)

// The broker hangs up at once, so each wait may be twice as long as the last.
func ExampleRetrier_Reconnect() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dial := func(ctx context.Context) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("hello\n")), ctx.Err()
	}
	consume := func(ctx context.Context, conn io.Reader) error {
		if ebb.Attempt(ctx) == 3 {
			stop()
		}
		_, err := io.Copy(os.Stdout, conn)
		return err
	}

	broker := &ebb.Retrier{Policy: ebb.Policy{Base: 100 * time.Millisecond, Cap: 30 * time.Second, Timeout: 5 * time.Second}}
	err := broker.Reconnect(ctx, func(ctx context.Context, connected func()) error {
		conn, err := dial(ctx)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conn.Close() }) // when this function returns, or to interrupt it
		connected()
		return consume(ctx, conn) // until the connection is lost
	})
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// hello
	// hello
	// hello
	// true
}

// A conflict is no sign of a sick service, so it is classed as not ready, and spends no budget.
func ExampleRetrier_Do_compareAndSwap() {
	ctx := context.Background()
	errConflict := errors.New("write conflict")
	var balance atomic.Int64

	rows := &ebb.Retrier{
		Policy: ebb.Policy{Base: time.Millisecond, Attempts: 20},
		Classify: func(err error) ebb.Class {
			if errors.Is(err, errConflict) {
				return ebb.ClassNotReady
			}
			return 0
		},
	}
	deposit := func(amount int64) error {
		return rows.Do(ctx, func(context.Context) error {
			old := balance.Load() // read again in every attempt
			if !balance.CompareAndSwap(old, old+amount) {
				return errConflict
			}
			return nil
		})
	}

	var writers sync.WaitGroup
	for range 10 {
		writers.Go(func() {
			if err := deposit(5); err != nil {
				fmt.Println(err)
			}
		})
	}
	writers.Wait()
	fmt.Println(balance.Load())
	// Output: 50
}

func ExampleRetrier_Poll_lock() {
	ctx := context.Background()
	var lock sync.Mutex // stands for a lock in a file or a database
	lock.Lock()
	time.AfterFunc(5*time.Millisecond, lock.Unlock)

	locker := &ebb.Retrier{Policy: ebb.Policy{Base: time.Millisecond, Cap: 100 * time.Millisecond, Within: time.Minute}}
	err := locker.Poll(ctx, func(context.Context) (bool, error) {
		return lock.TryLock(), nil
	})
	if err == nil {
		defer lock.Unlock()
		fmt.Println("locked")
	}
	// Output: locked
}

func ExampleRetrier_Poll() {
	ctx := context.Background()
	jobStatus := func(ctx context.Context) (string, error) {
		status := []string{"queued", "running", "done"}[ebb.Attempt(ctx)-1]
		fmt.Println(status)
		return status, ctx.Err()
	}

	jobs := &ebb.Retrier{Policy: ebb.Policy{Base: 10 * time.Millisecond, Cap: 5 * time.Second, Within: 10 * time.Minute}}
	err := jobs.Poll(ctx, func(ctx context.Context) (bool, error) {
		status, err := jobStatus(ctx)
		return status == "done", err
	})
	fmt.Println(err)
	// Output:
	// queued
	// running
	// done
	// <nil>
}
