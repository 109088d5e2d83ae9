package peers_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cristalhq/hedgedhttp"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

const hedgeAfter = 20 * time.Millisecond

type hedger struct {
	name string
	http.RoundTripper
}

func hedgers(b *testing.B, base http.RoundTripper) []hedger {
	hedged, err := hedgedhttp.NewRoundTripper(hedgeAfter, 2, base)
	if err != nil {
		b.Fatal(err)
	}
	return []hedger{
		{"no-hedge", base},
		{"ebb", &ebbhttp.Transport{Policy: ebb.Policy{Hedge: hedgeAfter}, Base: base}},
		{"ebb-p95", &ebbhttp.Transport{Policy: ebb.Policy{HedgePercentile: 95}, Base: base}},
		{"failsafe", failsafehttp.NewRoundTripper(base, hedgepolicy.NewWithDelay[*http.Response](hedgeAfter))}, //nolint:bodyclose // it builds a policy, not a response
		{"hedgedhttp", hedged},
	}
}

func get(b *testing.B, transport http.RoundTripper, url string) {
	req, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	resp, err := transport.RoundTrip(req)
	if err == nil {
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
	}
	if err != nil {
		b.Error(err)
	}
}

// BenchmarkHedgeUnused is the cost to a call that answers before its hedge is due.
func BenchmarkHedgeUnused(b *testing.B) {
	for _, h := range hedgers(b, new(answerOK)) {
		b.Run("impl="+h.name, func(b *testing.B) {
			for b.Loop() {
				get(b, h, "http://service.test")
			}
		})
	}
}

// measureHedging runs on real sockets. Answers take about 10 ms, and a share of them some times longer.
func measureHedging(b *testing.B, slowShare, slowBy float64) {
	const workers, callsEach = 25, 120
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		random := rand.New(rand.NewPCG(1, uint64(requests.Add(1))))
		work := 8 + 4*random.Float64()
		if random.Float64() < slowShare {
			work *= slowBy
		}
		select {
		case <-time.After(time.Duration(work * float64(time.Millisecond))):
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	base := &http.Transport{MaxIdleConnsPerHost: 2 * workers}
	defer base.CloseIdleConnections()

	for _, h := range hedgers(b, base) {
		b.Run("impl="+h.name, func(b *testing.B) {
			for b.Loop() {
				requests.Store(0)
				took := make([]time.Duration, workers*callsEach)
				var wg sync.WaitGroup
				for own := range slices.Chunk(took, callsEach) {
					wg.Go(func() {
						for i := range own {
							began := time.Now()
							get(b, h, server.URL)
							own[i] = time.Since(began)
						}
					})
				}
				wg.Wait()
				slices.Sort(took)
				b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
				b.ReportMetric(float64(requests.Load())/float64(len(took)), "requests/call")
			}
		})
	}
}

func BenchmarkHedgeTail(b *testing.B) { measureHedging(b, 0.02, 20) }

// BenchmarkHedgeAllSlow shows the load added to a service that has slowed as a whole.
func BenchmarkHedgeAllSlow(b *testing.B) { measureHedging(b, 1, 3) }
