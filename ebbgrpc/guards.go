package ebbgrpc

import (
	"cmp"
	"context"
	"hash/maphash"
	"runtime"
	"strings"
	"weak"

	"google.golang.org/grpc"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/bounded"
	"github.com/ebbretry/ebb/internal/fleet/scoped"
)

// maxKeys is the most keys whose guards are kept for one connection.
const maxKeys = 4096

var keySeed = maphash.MakeSeed()

// guards is what the calls of one connection share.
type guards struct {
	retrier ebb.Retrier
	keyed   bounded.Table[uint64, ebb.Retrier] // by a hash of what Key returned, which may be long, or a secret
	outage  outage
}

// State returns a snapshot of the guards of conn, which are those of calls with no Key.
func (i *Interceptor) State(conn *grpc.ClientConn) ebb.State { return i.guards(conn).retrier.State() }

// SetPolicy puts another policy in force for every connection, as [ebb.Retrier.SetPolicy] does.
func (i *Interceptor) SetPolicy(policy ebb.Policy) error {
	if err := policy.Validate(); err != nil {
		return err
	}
	i.changing.Lock()
	defer i.changing.Unlock()
	i.changed.Store(&policy)
	for _, found := range i.byConn.Range {
		g := found.(*guards)
		_ = g.retrier.SetPolicy(policy)
		g.keyed.Each(func(r *ebb.Retrier) { _ = r.SetPolicy(policy) })
	}
	return nil
}

func (i *Interceptor) inForce() *ebb.Policy { return cmp.Or(i.changed.Load(), &i.Policy) }

// guards keeps a connection's guards for as long as the program keeps the connection.
func (i *Interceptor) guards(conn *grpc.ClientConn) *guards {
	key := weak.Make(conn)
	if found, ok := i.byConn.Load(key); ok {
		return found.(*guards)
	}
	i.changing.Lock()
	defer i.changing.Unlock()
	g := new(guards)
	i.setUp(&g.retrier, cmp.Or(i.Name, targetName(conn)), "")
	found, ok := i.byConn.LoadOrStore(key, g)
	if !ok && conn != nil {
		runtime.AddCleanup(conn, i.byConn.Delete, any(key))
	}
	return found.(*guards)
}

func (i *Interceptor) retrier(ctx context.Context, g *guards, method string) *ebb.Retrier {
	if i.Key == nil {
		return &g.retrier
	}
	text := i.Key(ctx, method)
	if text == "" {
		return &g.retrier
	}
	key := maphash.String(keySeed, text)
	if r := g.keyed.Find(key); r != nil {
		return r
	}
	return g.keyed.Add(key, maxKeys, func(r *ebb.Retrier) { i.setUp(r, g.retrier.Name, text) })
}

func (i *Interceptor) setUp(r *ebb.Retrier, name, key string) {
	r.Shared = scoped.Store(i.Shared, name, key)
	r.Policy, r.Name, r.Observer = *i.inForce(), name, i.Observer
}

// targetName drops the parts of a target in which some resolvers take credentials.
func targetName(conn *grpc.ClientConn) string {
	if conn == nil {
		return ""
	}
	name, _, _ := strings.Cut(conn.Target(), "?")
	return name[strings.LastIndex(name, "@")+1:]
}
