package ebbredis

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
)

// Classify is a hook for [ebb.Retrier.Classify], where each call makes one command, script or
// transaction with go-redis. It retries only what is known to have had no effect:
//
//	redis.Nil, WRONGTYPE or another plain refusal    ClassAnswered
//	redis.TxFailedErr, TRYAGAIN                      ClassNotReady
//	no connection could be made                      ClassRefused
//	LOADING, READONLY, MOVED, a full pool, …         ClassTransient
//	a connection lost, or a timeout                  ClassInDoubt, unless marked [Idempotent]
//	a wrong password, and any other error            ClassPermanent
//
// That holds only for a client that sends each command once: set its MaxRetries to -1, and for a cluster its
// MaxRedirects too. Otherwise go-redis repeats a write whose reply was lost, and returns only the last error.
// [ClassifyFor] checks those settings, so prefer it.
func Classify(err error) ebb.Class {
	return classifier{}.hook(err)
}

// ClassifyFor returns a hook that is true of client, whatever its settings. If client sends each command once,
// that is [Classify].
//
// If it has retries or redirects of its own, even "connection refused" may come after a try that ran. The hook
// then retries only an error that is marked [Idempotent], and calls any other failure ClassInDoubt. It cannot stop
// go-redis itself from repeating a write. A type of client that it does not know is taken to have retries.
func ClassifyFor(client redis.UniversalClient) func(error) ebb.Class {
	return classifier{clientRepeats: repeatsCommands(client)}.hook
}

// repeatsCommands reports whether go-redis may send one of client's commands more than once. By now the client has
// replaced an option of -1 with 0, and an option of 0 with its default. A failover client is one of the first two.
func repeatsCommands(client redis.UniversalClient) bool {
	switch client := client.(type) {
	case interface{ Options() *redis.Options }:
		return client.Options().MaxRetries > 0
	case interface{ Options() *redis.ClusterOptions }:
		// One loop follows redirects and retries lost replies, and MaxRedirects bounds both.
		// MaxRetries is for the client of each node, inside that loop.
		return client.Options().MaxRedirects > 0 || client.Options().MaxRetries > 0
	case interface{ Options() *redis.RingOptions }:
		return client.Options().MaxRetries > 0
	}
	return true
}

// Idempotent marks err as coming from a command that is safe to run twice, such
// as GET, so that [Classify] retries a lost connection or a timeout too.
// The mark survives wrapping. Idempotent(nil) is nil.
func Idempotent(err error) error {
	if err == nil {
		return nil
	}
	return &idempotentError{err}
}

type idempotentError struct{ error }

func (e *idempotentError) Unwrap() error { return e.error }

// precedence says which class decides when errors have been joined: the last in this list.
// So a call is retried only if every one of its errors would be.
var precedence = []ebb.Class{
	ebb.ClassNotReady, ebb.ClassRefused, ebb.ClassTransient, ebb.ClassTimeout,
	ebb.ClassAnswered, ebb.ClassPermanent, ebb.ClassInDoubt,
}

// classPrefixes holds the errors that are known by the start of their text: the server's error codes, and those of
// go-redis's own errors that it does not export in every version. None of them comes from a command that ran.
var classPrefixes = map[ebb.Class][]string{
	ebb.ClassNotReady: {string(redis.TxFailedErr), "TRYAGAIN "},
	ebb.ClassRefused: {
		"redis: all sentinels", "redis: all ring shards are down",
		"redis: cluster has no nodes", "redis: cluster topology contains a node that is not online",
	},
	ebb.ClassTransient: {
		"LOADING ", "READONLY ", "MASTERDOWN ", "CLUSTERDOWN ", "MOVED ", "ASK ", "REDIRECT ",
		"BUSY ", "NOREPLICAS ", "OOM ", "MISCONF ", "ERR max number of clients",
		"redis: connection pool timeout", "redis: connection pool exhausted",
	},
	// These are not retried, as an answer is not, but neither do they show that the server is of any use.
	ebb.ClassPermanent: {"NOAUTH ", "WRONGPASS ", "NOPERM ", "DENIED "},
}

// classifier holds what is known of a command apart from its error.
type classifier struct {
	idempotent    bool // The command is safe to run twice.
	clientRepeats bool // go-redis may have sent it before the try that gave the error.
}

func (c classifier) hook(err error) ebb.Class {
	if err == nil {
		return ebb.ClassSuccess
	}
	return c.classify(err)
}

// classify walks the whole tree of err, since errors.As would stop at the first of several that were joined.
//
//nolint:errorlint // This is the walk, so each step looks at one error alone.
func (c classifier) classify(err error) ebb.Class {
	switch e := err.(type) {
	case nil:
		return ebb.ClassPermanent
	case *idempotentError:
		c.idempotent = true
		return c.classify(e.error)
	case *net.OpError:
		return c.networkClass(e)
	case interface{ Unwrap() []error }:
		highest := 0
		for _, inner := range e.Unwrap() {
			highest = max(highest, slices.Index(precedence, c.classify(inner)))
		}
		return precedence[highest]
	}
	if class, found := classOfText(err.Error()); found {
		return c.lastTryDidNotRun(class)
	}
	if _, fromServer := err.(redis.Error); fromServer {
		return ebb.ClassAnswered
	}
	switch err {
	case io.EOF, io.ErrUnexpectedEOF, context.Canceled:
		return c.mayHaveRun(ebb.ClassTransient)
	case context.DeadlineExceeded:
		return c.mayHaveRun(ebb.ClassTimeout)
	}
	return c.classify(errors.Unwrap(err))
}

// networkClass tells a failure to connect, when nothing has been sent, from one on an open connection.
func (c classifier) networkClass(err *net.OpError) ebb.Class {
	dialing := err.Op == "dial"
	switch {
	case dialing && err.Timeout():
		return c.lastTryDidNotRun(ebb.ClassTimeout)
	case dialing:
		return c.lastTryDidNotRun(ebb.ClassRefused)
	case err.Timeout():
		return c.mayHaveRun(ebb.ClassTimeout)
	}
	return c.mayHaveRun(ebb.ClassTransient)
}

// lastTryDidNotRun returns class, unless that would retry a write which an earlier try by go-redis may have run.
func (c classifier) lastTryDidNotRun(class ebb.Class) ebb.Class {
	if c.clientRepeats && class != ebb.ClassPermanent {
		return c.mayHaveRun(class)
	}
	return class
}

// mayHaveRun returns class only if the command is safe to run twice.
func (c classifier) mayHaveRun(class ebb.Class) ebb.Class {
	if c.idempotent {
		return class
	}
	return ebb.ClassInDoubt
}

func classOfText(text string) (class ebb.Class, found bool) {
	for class, prefixes := range classPrefixes {
		for _, prefix := range prefixes {
			if strings.HasPrefix(text, prefix) {
				return class, true
			}
		}
	}
	return 0, false
}
