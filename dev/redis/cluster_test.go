//go:build unix

package redis_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbredis"
)

// counter is a key in slot 3300, which startCluster gives to its first node.
const (
	counter     = "b"
	counterSlot = 3300
)

// clusterNode starts a node that has no slots, and introduces it to the others.
func clusterNode(t *testing.T, others []*server) *server {
	bus := freePort(t)
	node := valkey(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(node.address)
	for _, other := range others {
		rig.Must(t, other.client().Do(t.Context(), "cluster", "meet", host, port, bus).Err())
	}
	return node
}

// startCluster returns three primaries, once they agree that the cluster is whole.
func startCluster(t *testing.T) (nodes []*server) {
	for i := range 3 {
		node := clusterNode(t, nodes)
		rig.Must(t, node.client().ClusterAddSlotsRange(t.Context(), i*16384/3, (i+1)*16384/3-1).Err())
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		client := node.client()
		rig.Eventually(t, "the cluster", func() bool {
			return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
		})
	}
	return nodes
}

func addressesOf(nodes []*server) (addresses []string) {
	for _, node := range nodes {
		addresses = append(addresses, node.address)
	}
	return addresses
}

func (s *server) nodeID() string {
	id, err := s.client().Do(s.t.Context(), "cluster", "myid").Text()
	rig.Must(s.t, err)
	return id
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// losingReply dials connections that lose the reply to the first INCR. Once that has run, they call then.
func losingReply(then func()) dialer {
	var used atomic.Bool
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &lossyConn{Conn: conn, used: &used, then: then}, nil
	}
}

type lossyConn struct {
	net.Conn
	used   *atomic.Bool
	then   func()
	doomed bool
}

func (c *lossyConn) Write(request []byte) (int, error) {
	if bytes.Contains(request, []byte("\r\nincr\r\n")) && !c.used.Swap(true) {
		c.doomed = true
	}
	return c.Conn.Write(request)
}

func (c *lossyConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if !c.doomed {
		return n, err
	}
	c.Close()
	c.then()
	return 0, io.EOF
}

// increment runs INCR under the manual's recipe, and returns the class of each attempt.
func increment(t *testing.T, client redis.UniversalClient, attempts int) (classes string, err error) {
	r := &ebb.Retrier{
		Policy:   ebb.Policy{Attempts: attempts, Budget: ebb.NoBudget, Cap: time.Second},
		Classify: ebbredis.ClassifyFor(client),
		Observer: func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventAttempt {
				classes = strings.TrimSpace(classes + " " + e.Class.String())
			}
		},
	}
	err = r.Do(t.Context(), func(ctx context.Context) error {
		if cluster, ok := client.(*redis.ClusterClient); ok && ebb.Attempt(ctx) > 1 {
			cluster.ReloadState(ctx)
		}
		return client.Incr(ctx, counter).Err()
	})
	return classes, err
}

// wantLostReply makes one call that loses its reply, and checks how many times it ran on node.
func wantLostReply(t *testing.T, name string, client redis.UniversalClient, node *server, wantRuns string) {
	t.Helper()
	defer client.Close()
	admin := node.client()
	rig.Must(t, admin.Del(t.Context(), counter).Err())
	classes, err := increment(t, client, 3)
	runs := admin.Get(t.Context(), counter).Val()
	if runs != wantRuns || runs == "1" && classes != "in_doubt" {
		t.Errorf("%s: INCR ran %s times, want %s; the attempts were %q: %v", name, runs, wantRuns, classes, err)
	}
}

// sentinelFor starts a sentinel that knows primary as "main".
func sentinelFor(t *testing.T, primary *server) (address string) {
	port := freePort(t)
	watched := strings.Replace(primary.address, ":", " ", 1)
	text := fmt.Sprintf("bind 127.0.0.1\nport %s\nsentinel monitor main %s 1\n", port, watched)
	config := rig.WriteFile(t, "sentinel.conf", text)
	s := &server{t: t, address: "127.0.0.1:" + port, args: []string{config, "--sentinel"}}
	s.start()
	t.Cleanup(s.kill)
	return s.address
}

// With go-redis's defaults the write runs twice, which also shows that the reply is really lost.
func TestMaxRetriesStopsTheRepeatOutsideACluster(t *testing.T) {
	s := valkey(t)
	sentinel := sentinelFor(t, s)
	for retries, runs := range map[int]string{0: "2", -1: "1"} {
		dial := func() dialer { return losingReply(func() {}) }
		failover := func() *redis.FailoverOptions {
			return &redis.FailoverOptions{
				MasterName: "main", SentinelAddrs: []string{sentinel}, MaxRetries: retries, Dialer: dial(),
			}
		}
		shards := map[string]string{"only": s.address}
		for name, client := range map[string]redis.UniversalClient{
			"one server":       redis.NewClient(&redis.Options{Addr: s.address, MaxRetries: retries, Dialer: dial()}),
			"ring":             redis.NewRing(&redis.RingOptions{Addrs: shards, MaxRetries: retries, Dialer: dial()}),
			"failover":         redis.NewFailoverClient(failover()),
			"failover cluster": redis.NewFailoverClusterClient(failover()),
		} {
			wantLostReply(t, fmt.Sprint(name, " with MaxRetries ", retries), client, s, runs)
		}
	}
}

func TestWritesOnACluster(t *testing.T) {
	ctx, nodes := t.Context(), startCluster(t)
	connect := func(redirects int, dial dialer) *redis.ClusterClient {
		client := redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: addressesOf(nodes), MaxRetries: -1, MaxRedirects: redirects, Dialer: dial,
		})
		t.Cleanup(func() { client.Close() })
		return client
	}
	wantLostReply(t, "only MaxRetries", connect(0, losingReply(func() {})), nodes[0], "2")
	wantLostReply(t, "MaxRedirects", connect(-1, losingReply(func() {})), nodes[0], "1")
	universal := &redis.UniversalOptions{Addrs: addressesOf(nodes), MaxRetries: -1, MaxRedirects: -1}
	universal.Dialer = losingReply(func() {})
	wantLostReply(t, "universal", redis.NewUniversalClient(universal), nodes[0], "1")

	// While the slot migrates, a write gets ASK and does not run. Afterwards the same client finds the new node.
	client := connect(-1, nil)
	rig.Must(t, client.Del(ctx, counter).Err())
	from, to := nodes[0], nodes[1]
	rig.Must(t, to.client().Do(ctx, "cluster", "setslot", counterSlot, "importing", from.nodeID()).Err())
	rig.Must(t, from.client().Do(ctx, "cluster", "setslot", counterSlot, "migrating", to.nodeID()).Err())
	if classes, err := increment(t, client, 2); classes != "transient transient" || !redis.HasErrorPrefix(err, "ASK") {
		t.Errorf("during a migration, the attempts were %q: %v", classes, err)
	}
	for _, node := range []*server{to, from, nodes[2]} {
		rig.Must(t, node.client().Do(ctx, "cluster", "setslot", counterSlot, "node", to.nodeID()).Err())
	}
	classes, err := increment(t, client, 20)
	if runs := to.client().Get(ctx, counter).Val(); err != nil || runs != "1" {
		t.Errorf("after a migration, INCR ran %q times, and the attempts were %q: %v", runs, classes, err)
	}

	replica := clusterNode(t, nodes)
	standIn, id := replica.client(), to.nodeID()
	rig.Eventually(t, "the replica", func() bool { return standIn.ClusterReplicate(ctx, id).Err() == nil })
	rig.Eventually(t, "its copy", func() bool { return standIn.DBSize(ctx).Val() == 1 })

	// The node dies once it has run the write. go-redis's own second try is refused, which proves nothing.
	classes, err = increment(t, connect(0, losingReply(to.kill)), 3)
	if classes != "in_doubt" || !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("with redirects, the attempts were %q: %v", classes, err)
	}
	// With no redirects, a refused connection is the truth, and the retries find the replica that takes over.
	if classes, err := increment(t, client, 2); classes != "refused refused" {
		t.Errorf("with a dead node, the attempts were %q: %v", classes, err)
	}
	rig.Must(t, standIn.Do(ctx, "cluster", "failover", "takeover").Err())
	before, err := standIn.Get(ctx, counter).Int()
	rig.Must(t, err)
	classes, err = increment(t, client, 20)
	if after, _ := standIn.Get(ctx, counter).Int(); err != nil || after != before+1 {
		t.Errorf("after a failover, INCR ran %d times, and the attempts were %q: %v", after-before, classes, err)
	}

	if classes, err := increment(t, connect(-1, losingReply(replica.kill)), 3); classes != "in_doubt" {
		t.Errorf("with no redirects, a node that died after the write gave %q: %v", classes, err)
	}
}
