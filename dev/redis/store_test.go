//go:build unix

package redis_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/ebbredis"
	"github.com/ebbretry/ebb/internal/core"
)

func succeed(context.Context) error { return nil }

// listener counts the holds that a store publishes, and keeps its last count of the fleet.
type listener struct{ holds, members atomic.Int64 }

func (l *listener) Hear(n core.Notice) {
	if n.Members > 0 {
		l.members.Store(int64(n.Members))
	}
	if n.Hold > 0 {
		l.holds.Add(1)
	}
}
func (*listener) Disconnect(error) {}
func (*listener) Reconnect()       {}
func (*listener) Flush()           {}

func TestTheScriptIsTheCoresLedger(t *testing.T) {
	t.Run("with no routes", func(t *testing.T) { compareLedgers(t, 0) })
	t.Run("with routes", func(t *testing.T) { compareLedgers(t, 1, 7, 255) })
}

func compareLedgers(t *testing.T, accounts ...core.Account) {
	client, heard, ctx := valkey(t).client(), new(listener), t.Context()
	link := patient(t, client, "test").Join("set", heard)
	const key = "ebb:v1:{test}:ledger:set"
	random := rand.New(rand.NewPCG(1, 2))
	sometimes := func(most int64) int64 { return random.Int64N(most) * int64(random.IntN(3)/2) }
	var ledger core.Ledger
	var skipped time.Duration
	var published int64
	for i := range 3000 {
		if i > 0 { // time passes for a ledger whose own is set back, and the other way about
			skip := sometimes(3e6) + sometimes(2)*sometimes(2)*sometimes(1e8) - sometimes(1e5)
			for _, hash := range append(client.Keys(ctx, "ebb:v1:{test}:retries:set:*").Val(), key) {
				rig.Must(t, client.HIncrBy(ctx, hash, "at", -skip).Err())
			}
			skipped += time.Duration(skip) * time.Microsecond
		}
		e := core.Entry{
			Hold: time.Duration(sometimes(2e9)), Book: time.Duration(sometimes(9e9)),
			Gap:      time.Duration(1 + random.Int64N(1e9)),
			Patience: []time.Duration{0, time.Second, core.Never}[random.IntN(3)],
			Retries:  int(sometimes(15)), Reserve: 20, Earned: int(sometimes(2) * sometimes(30)),
			Failed: int(sometimes(15)), Account: accounts[i%len(accounts)],
		}
		got, err := link.Exchange(e)
		rig.Must(t, err)
		at, err := client.HGet(ctx, key, "at").Int64()
		rig.Must(t, err)
		want, publish := ledger.Apply(e, time.Duration(at)*time.Microsecond+skipped)
		want.Members = got.Members
		if got != want {
			t.Fatalf("entry %d, %+v:\n got %+v\nwant %+v", i, e, got, want)
		}
		if publish {
			published++
		}
	}
	rig.Eventually(t, "the notices", func() bool { return heard.holds.Load() == published })
}

func TestKeysExpireAndHoldNothingOfARequest(t *testing.T) {
	client := valkey(t).client()
	service := httptest.NewServer(http.NotFoundHandler())
	defer service.Close()
	transport := &ebbhttp.Transport{
		Policy: ebb.Policy{Rate: 100}, Shared: patient(t, client, "test"),
		Key: func(r *http.Request) string { return r.URL.RawQuery },
	}
	for _, query := range []string{"", "secret-one", "secret-two", "secret-one"} {
		resp, err := (&http.Client{Transport: transport}).Get(service.URL + "/path?" + query)
		rig.Must(t, err)
		resp.Body.Close()
	}
	var sets int
	for _, key := range client.Keys(t.Context(), "*").Val() {
		set, ok := strings.CutPrefix(key, "ebb:v1:{test}:ledger:")
		if ok {
			sets++
		} else if account, found := strings.CutPrefix(key, "ebb:v1:{test}:retries:"); found {
			set, ok = strings.Replace(account, ":", "", 1), true
		} else if key == "ebb:v1:{test}:members" {
			set, ok = "", true
		}
		ttl := client.TTL(t.Context(), key).Val()
		if !ok || strings.Trim(set, "0123456789abcdef") != "" || ttl <= 0 || ttl > 11*time.Minute {
			t.Errorf("%s lasts %v", key, ttl)
		}
		for field, value := range client.HGetAll(t.Context(), key).Val() {
			if strings.Trim(value, "0123456789.e+-") != "" {
				t.Errorf("%s holds %s=%s", key, field, value)
			}
		}
	}
	if sets != 3 {
		t.Errorf("%d sets of guards, want the host's and two keys'", sets)
	}
}

var errLimited = ebb.After(errors.New("limited"), time.Minute)

// holding is a policy under which a refusal holds the other calls.
var holding = ebb.Policy{Rate: ebb.AdaptiveRate, Attempts: 1, Within: time.Second}

// wantHoldShared has one store's Retrier refused, and another's hear of it.
func wantHoldShared(t *testing.T, one, other *ebbredis.Store) {
	t.Helper()
	listening := &ebb.Retrier{Shared: other, Policy: holding}
	rig.Must(t, listening.Do(t.Context(), succeed))
	refuse(t, one)
	rig.Eventually(t, "the hold", func() bool { return listening.State().HeldFor > 0 })
}

func refuse(t *testing.T, store *ebbredis.Store) {
	refused := &ebb.Retrier{
		Shared: store, Policy: holding, Classify: func(error) ebb.Class { return ebb.ClassRateLimited },
	}
	_ = refused.Do(t.Context(), func(context.Context) error { return errLimited })
	rig.Must(t, store.Close())
	runtime.KeepAlive(refused)
}

func TestOnAClusterAndARing(t *testing.T) {
	addresses := addressesOf(startCluster(t))
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses})
	defer cluster.Close()
	for _, name := range []string{"a", "b", "c", "d"} {
		url := "redis://" + addresses[0] + "?addr=" + addresses[0]
		out, err := exec.Command("ebb", "run", "--shared", url, "--shared-name", name, "true").CombinedOutput()
		if err != nil || len(out) > 0 {
			t.Errorf("ebb run: %v: %s", err, out)
		}
	}
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": valkey(t).address, "b": valkey(t).address}})
	defer ring.Close()
	for _, client := range []redis.UniversalClient{cluster, ring} {
		for _, name := range []string{"a", "b", "c", "d", "", "} odd {name}"} {
			link := patient(t, client, name).Join("", new(listener))
			rig.Eventually(t, "the census", func() bool {
				balance, err := link.Exchange(core.Entry{Book: 1})
				rig.Must(t, err)
				return balance.Members == 1
			})
			wantHoldShared(t, patient(t, client, name), patient(t, client, name))
		}
	}
}

func TestTheManualsACLIsEnough(t *testing.T) {
	s := valkey(t)
	rig.Must(t, s.client().Do(t.Context(), "acl", "setuser", "fleet", "on", ">word", "+@all", "~ebb:*", "&ebb:*").Err())
	client := redis.NewClient(&redis.Options{Addr: s.address, Username: "fleet", Password: "word"})
	defer client.Close()
	wantHoldShared(t, patient(t, client, "test"), patient(t, client, "test"))
}

func TestNamesAndDatabasesAreApart(t *testing.T) {
	s := valkey(t)
	otherDatabase := redis.NewClient(&redis.Options{Addr: s.address, DB: 1})
	defer otherDatabase.Close()
	apart := []*ebb.Retrier{
		{Shared: patient(t, s.client(), "other"), Policy: holding},
		{Shared: patient(t, otherDatabase, "test"), Policy: holding},
	}
	for _, r := range apart {
		rig.Must(t, r.Do(t.Context(), succeed))
	}
	wantHoldShared(t, patient(t, s.client(), "test"), patient(t, s.client(), "test"))
	for i, r := range apart {
		if r.State().HeldFor > 0 {
			t.Errorf("%d is held", i)
		}
	}
}

func TestAnIdleProcessLearnsOfAHoldThatItMissed(t *testing.T) {
	s := valkey(t)
	idle := &ebb.Retrier{Shared: patient(t, s.client(), "test"), Policy: holding}
	rig.Must(t, idle.Do(t.Context(), succeed))
	s.kill()
	s.start()
	refuse(t, patient(t, s.client(), "test"))
	rig.Eventually(t, "the hold", func() bool { return idle.Do(t.Context(), succeed) != nil })
}

// As do those of a Transport, when it meets a new host or Key.
func TestNewGuardsKnowTheSizeOfTheirFleet(t *testing.T) {
	s := valkey(t)
	var store *ebbredis.Store
	for range 4 {
		store = patient(t, s.client(), "test")
		_, err := store.Join("old", new(listener)).Exchange(core.Entry{Book: 1})
		rig.Must(t, err)
	}
	heard := new(listener)
	store.Join("old", heard)
	rig.Eventually(t, "the census", func() bool { return heard.members.Load() == 4 })
	s.kill()
	r, began := &ebb.Retrier{Shared: store, Policy: ebb.Policy{Rate: 100}}, time.Now()
	for range 11 {
		rig.Must(t, r.Do(t.Context(), succeed))
	}
	if took := time.Since(began); took < 390*time.Millisecond {
		t.Errorf("ten turns at a quarter of 100 a second took %v", took)
	}
}

func TestNoGoroutineOutlivesItsUse(t *testing.T) {
	running := func() bool {
		stacks := make([]byte, 1<<20)
		return strings.Contains(string(stacks[:runtime.Stack(stacks, true)]), "ebb/ebbredis.")
	}
	s := valkey(t)
	for name, end := range map[string]func(*ebbredis.Store){
		"the Store is closed":      func(store *ebbredis.Store) { store.Close() },
		"the Client is closed":     func(store *ebbredis.Store) { store.Client.Close() },
		"the Retrier is collected": nil,
	} {
		store := &ebbredis.Store{Client: s.client(), Timeout: 10 * time.Second}
		r := &ebb.Retrier{Shared: store, Policy: ebb.Policy{Rate: 1000}}
		rig.Must(t, r.Do(t.Context(), succeed))
		if !running() {
			t.Fatal("there is no subscription")
		}
		if end == nil {
			r = nil
		} else {
			end(store)
			rig.Must(t, r.Do(t.Context(), succeed))
		}
		rig.Eventually(t, "the end, once "+name, func() bool {
			runtime.GC()
			return !running()
		})
		runtime.KeepAlive(r)
	}
}

func TestAStoreThatRefusesFailsNoCall(t *testing.T) {
	for want, command := range map[string][]any{
		"NOPERM":    {"acl", "setuser", "default", "resetchannels"},
		"OOM":       {"config", "set", "maxmemory", "1"},
		"WRONGTYPE": {"set", "ebb:v1:{test}:ledger:", "text"},
	} {
		client := valkey(t).client()
		rig.Must(t, client.Do(t.Context(), command...).Err())
		var told []error
		r := &ebb.Retrier{Shared: patient(t, client, "test"), Policy: ebb.Policy{Rate: 1000},
			Observer: func(_ context.Context, e ebb.Event) {
				if e.Kind == ebb.EventStore {
					told = append(told, e.Err)
				}
			}}
		for range 20 {
			rig.Must(t, r.Do(t.Context(), succeed))
		}
		if len(told) != 1 || !strings.Contains(told[0].Error(), want) {
			t.Errorf("want %s once, and was told %v", want, told)
		}
	}
}

func TestClassifyRealErrors(t *testing.T) {
	s, ctx := valkey(t), t.Context()
	client := redis.NewClient(&redis.Options{
		Addr: s.address, MaxRetries: -1, PoolSize: 1, PoolTimeout: time.Millisecond, ReadTimeout: time.Minute,
	})
	defer client.Close()
	admin := s.client()
	want := func(what string, err error, class ebb.Class) {
		t.Helper()
		if got := ebbredis.Classify(err); got != class {
			t.Errorf("%s, %v: %v, want %v", what, err, got, class)
		}
	}
	want("a miss", client.Get(ctx, "k").Err(), ebb.ClassAnswered)
	rig.Must(t, client.Set(ctx, "k", "v", 0).Err())
	want("a wrong type", client.LPop(ctx, "k").Err(), ebb.ClassAnswered)
	want("a conflict", client.Watch(ctx, func(tx *redis.Tx) error {
		want("a full pool", client.Get(ctx, "k").Err(), ebb.ClassTransient)
		admin.Set(ctx, "k", "w", 0)
		_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Set(ctx, "k", "x", 0).Err() })
		return err
	}, "k"), ebb.ClassNotReady)
	want("a wrong password", client.Do(ctx, "auth", "nobody", "x").Err(), ebb.ClassPermanent)
	rig.Must(t, admin.ConfigSet(ctx, "maxmemory", "1").Err())
	want("no memory", client.Set(ctx, "k", "v", 0).Err(), ebb.ClassTransient)

	s.signal(syscall.SIGSTOP)
	err := client.WithTimeout(100*time.Millisecond).Incr(ctx, "n").Err()
	want("a timeout", err, ebb.ClassInDoubt)
	want("a read's timeout", ebbredis.Idempotent(err), ebb.ClassTimeout)
	s.signal(syscall.SIGCONT)
	popped := make(chan error, 1)
	go func() { popped <- admin.BLPop(ctx, 0, "list").Err() }()
	rig.Eventually(t, "the command", func() bool {
		return strings.Contains(admin.Info(ctx, "clients").Val(), "blocked_clients:1")
	})
	s.kill()
	want("a lost reply", <-popped, ebb.ClassInDoubt)
	want("no server", client.Get(ctx, "k").Err(), ebb.ClassRefused)
	client.Close()
	want("a closed client", client.Get(ctx, "k").Err(), ebb.ClassPermanent)
}
