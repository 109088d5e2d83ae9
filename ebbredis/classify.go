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
//	LOADING, READONLY, CLUSTERDOWN, a full pool, …   ClassTransient
//	a connection lost, or a timeout                  ClassInDoubt, unless marked [Idempotent]
//	a wrong password, and any other error            ClassPermanent
//
// Set the client's MaxRetries to -1. Its own retries repeat a write whose reply
// was lost, hide that from Classify, and multiply with ebb's.
func Classify(err error) ebb.Class {
	if err == nil {
		return ebb.ClassSuccess
	}
	return classify(err, false)
}

// Idempotent marks err as coming from a command that is safe to run twice, such
// as GET, so that [Classify] retries a lost connection or a timeout too.
// The mark survives wrapping. Idempotent(nil) is nil.
func Idempotent(err error) error {
	if err == nil {
		return nil
	}
	return &repeatable{err}
}

type repeatable struct{ error }

func (e *repeatable) Unwrap() error { return e.error }

// Of errors that were joined, the one that is last here decides.
var gravity = []ebb.Class{
	ebb.ClassNotReady, ebb.ClassRefused, ebb.ClassTransient, ebb.ClassTimeout, ebb.ClassAnswered, ebb.ClassPermanent, ebb.ClassInDoubt,
}

// byPrefix has the errors that are told by their text. A server's that is not here is its healthy answer.
var byPrefix = map[ebb.Class][]string{
	ebb.ClassNotReady: {string(redis.TxFailedErr), "TRYAGAIN "},
	ebb.ClassRefused:  {"redis: all sentinels", "redis: all ring shards are down", "redis: cluster has no nodes"},
	ebb.ClassTransient: {
		"LOADING ", "READONLY ", "MASTERDOWN ", "CLUSTERDOWN ", "MOVED ", "ASK ", "REDIRECT ", "BUSY ", "NOREPLICAS ", "OOM ", "MISCONF ",
		"ERR max number of clients", "redis: connection pool timeout", "redis: connection pool exhausted",
	},
	ebb.ClassPermanent: {"NOAUTH ", "WRONGPASS ", "NOPERM ", "DENIED "},
}

//nolint:errorlint // it walks the whole tree, where errors.As would stop at the first of several
func classify(err error, idempotent bool) ebb.Class {
	switch e := err.(type) {
	case *repeatable:
		return classify(e.error, true)
	case *net.OpError:
		if e.Op != "dial" {
			return cutOff(e.Timeout(), idempotent)
		} else if e.Timeout() {
			return ebb.ClassTimeout
		}
		return ebb.ClassRefused
	case interface{ Unwrap() []error }:
		gravest := 0
		for _, inner := range e.Unwrap() {
			gravest = max(gravest, slices.Index(gravity, classify(inner, idempotent)))
		}
		return gravity[gravest]
	case nil:
		return ebb.ClassPermanent
	}
	text := err.Error()
	for class, prefixes := range byPrefix {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }) {
			return class
		}
	}
	if _, ok := err.(redis.Error); ok {
		return ebb.ClassAnswered
	}
	switch err {
	case io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded:
		return cutOff(err == context.DeadlineExceeded, idempotent)
	}
	return classify(errors.Unwrap(err), idempotent)
}

// cutOff is for a command that may have run.
func cutOff(timedOut, idempotent bool) ebb.Class {
	switch {
	case !idempotent:
		return ebb.ClassInDoubt
	case timedOut:
		return ebb.ClassTimeout
	}
	return ebb.ClassTransient
}
