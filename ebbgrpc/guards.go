package ebbgrpc

import (
	"cmp"
	"context"
	"runtime"
	"strings"
	"weak"

	"google.golang.org/grpc"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/retriers"
)

// maxKeys is the most keys whose guards are kept.
const maxKeys = 4096

// A connID names a connection without keeping it in memory.
type connID = weak.Pointer[grpc.ClientConn]

// guards are the Retrier of one connection, or of one key within it. A connection's also follow its outages.
type guards = retriers.Entry[connID, outage]

// State returns a snapshot of the guards of conn, which are those of calls with no Key.
func (i *Interceptor) State(conn *grpc.ClientConn) ebb.State { return i.connGuards(conn).State() }

// Limits returns a snapshot of every connection, key and method that a guard is limiting now.
// It is empty when all is well.
func (i *Interceptor) Limits() []ebb.Limit { return i.conns.Limits() }

// SetPolicy puts another policy in force for every connection, as [ebb.Retrier.SetPolicy] does.
func (i *Interceptor) SetPolicy(policy ebb.Policy) error { return i.conns.SetPolicy(policy) }

func (i *Interceptor) inForce() *ebb.Policy { return i.conns.Policy(&i.Policy) }

func (i *Interceptor) config() retriers.Config {
	return retriers.Config{Policy: &i.Policy, Observer: i.Observer, Shared: i.Shared, MaxKeys: maxKeys}
}

// connGuards returns a connection's guards, which are kept for as long as the program keeps the connection.
func (i *Interceptor) connGuards(conn *grpc.ClientConn) *guards {
	id := weak.Make(conn)
	if found := i.conns.Find(id); found != nil {
		return found
	}
	if conn != nil {
		runtime.AddCleanup(conn, i.conns.Forget, id)
	}
	return i.conns.Add(i.config(), id, cmp.Or(i.Name, targetName(conn)))
}

// callGuards returns the guards of one call, which are its connection's unless it has a Key.
func (i *Interceptor) callGuards(ctx context.Context, conn *guards, method string) *guards {
	if i.Key == nil {
		return conn
	}
	return i.conns.Keyed(i.config(), conn, i.Key(ctx, method))
}

// targetName drops the parts of a target in which some resolvers take credentials.
func targetName(conn *grpc.ClientConn) string {
	if conn == nil {
		return ""
	}
	name, _, _ := strings.Cut(conn.Target(), "?")
	return name[strings.LastIndex(name, "@")+1:]
}
