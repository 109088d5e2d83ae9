package traces

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func readSpans(t *testing.T, text string) *Set {
	t.Helper()
	set, err := readText(text, MostSpans)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func operations(set *Set) (names []string) {
	for _, s := range set.Spans {
		names = append(names, set.Text(s.Operation))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestNamesInPathsAreHidden(t *testing.T) {
	forms := []string{
		`"name":"GET /accounts/%s/results"`, `"name":"/shops/%s"`, `"name":"get /%s/cart"`, `"name":"HTTP GET:/u/%s"`, `"name":"/%s/cart"`,
		`"name":"GET /a/%s/{id}"`, `"name":"get %s/cart"`, `"name":"GET /files/my %s"`, `"kind":"CLIENT","name":"GET https://a.test/users/%s"`,
		`"kind":"SERVER","name":"GET","tags":{"url.path":"/teams/%s"}`,
	}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		form := forms[random.IntN(len(forms))]
		// Up to ten busy words in one place cannot be told from routes, unless the word before them gives them away.
		names, most := 1+random.IntN(40), 19
		if strings.Contains(form, "/accounts/") || names > 10 && strings.Contains(form, "/shops/") {
			most = 60
		}
		var text strings.Builder
		for i := range names {
			name := fmt.Sprintf("secret%s%c%c", []string{"", ".", "-"}[seed%3], 'a'+i/26, 'a'+i%26)
			text.WriteString(strings.Repeat(spanWith(fmt.Sprintf(form, name)), 1+random.IntN(most)))
		}
		if got := operations(readSpans(t, text.String())); strings.Contains(strings.Join(got, " "), "secret") || len(got) > 2*mostNumbered {
			t.Errorf("seed %d: %s gave %q", seed, form, got)
		}
	}
}

func TestPatternsAreShownAndTheRestNumbered(t *testing.T) {
	got := operations(readSpans(t, strings.Repeat(spanWith(`"name":"GET /api/cart/7"`), 20)+
		spanWith(`"name":"GET /rare"`)+spanWith(`"name":"GET /rarer"`)+spanWith(`"name":"/shop.Cart/Get"`)+
		spanWith(`"kind":"SERVER","name":"GET /users/ann","tags":{"http.route":"/users/:name","http.method":"GET"}`)))
	if want := []string{"/shop.Cart/Get", "GET /* (1)", "GET /* (2)", "GET /api/cart/*", "GET /users/:name"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWritesAndHealthChecksAreKnownThoughTheirPathsAreHidden(t *testing.T) {
	for fields, want := range map[string][2]bool{
		`"name":"post /orders"`: {true, false}, `"name":"order","tags":{"http.method":"PATCH"}`: {true, false}, `"name":"post review"`: {},
		`"name":"/shop.Cart/Get","tags":{"http.method":"POST"}`: {}, `"name":"GET /health/records/7"`: {}, `"name":"GET /shipping"`: {},
		`"name":"GET /healthz"`: {false, true}, `"name":"GET /actuator/health/liveness"`: {false, true},
		`"name":"grpc.health.v1.Health/Check"`: {false, true}, `"name":"GET /","tags":{"http.user_agent":"kube-probe/1.30"}`: {false, true},
	} {
		if s := readSpans(t, spanWith(fields)).Spans[0]; [2]bool{s.Writes, s.HealthCheck} != want {
			t.Errorf("%s gave %+v", fields, s)
		}
	}
}

func TestASpanSaysHowItWasSampled(t *testing.T) {
	for fields, want := range map[string]float64{
		`"traceState":"ot=th:c"`: 4, `"traceState":"a=b, ot=rv:12;th:fd70a4,c=d"`: 100, `"traceState":"ot=th:0"`: 1,
		`"tags":{"w3c.tracestate":"ot=th:8"}`: 2, `"tags":{"sampler.type":"probabilistic","sampler.param":0.001}`: 1000,
		`"traceState":"not=th:8"`: 0, `"traceState":"ot=th:8x"`: 0, `"traceState":"ot=th:ffffffffffffff"`: 0,
		`"tags":{"sampler.type":"ratelimiting","sampler.param":0.5}`: 0,
	} {
		if got := float64(readSpans(t, spanWith(fields)).Spans[0].Weight); math.Abs(got-want) > want/1000 {
			t.Errorf("%s gave %v, want %v", fields, got, want)
		}
	}
}
