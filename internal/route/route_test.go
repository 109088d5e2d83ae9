package route

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestIDsAreTakenOut(t *testing.T) {
	for path, want := range map[string]string{
		"":                        "",
		"/":                       "",
		"/orders/1":               "/orders/*",
		"//orders//17/":           "/orders/*",
		"/orders/-1/items/0":      "/orders/*/items/*",
		"/orders/ord_48213":       "/orders/*",
		"/c/a1b2c3":               "/c/*",
		"/days/2026-01-31":        "/days/*",
		"/hosts/10.0.0.1":         "/hosts/*",
		"/mail/ann@example.com":   "/mail/*",
		"/x/kQzXvTbw7LmNpRsYuA":   "/x/*",
		"/api/v2/oauth2/sha256":   "/api/v2/oauth2/sha256",
		"/apis/v1beta1/k8s/i18n":  "/apis/v1beta1/k8s/i18n",
		"/r199/oauth2-authorizer": "/r199/oauth2-authorizer",

		"/o/3f2c9a1e-77b0-4c1d-9e55-0a6b8c2d4e6f": "/o/*",
		"/shop.v1.OrderService/ListOpenOrdersV2":  "/shop.v1.OrderService/ListOpenOrdersV2",
		"/.well-known/kQzXvTbw7LmNpRsYuA":         "/.well-known/*",
		"/x/" + strings.Repeat("a", 81):           "/x/*",
		strings.Repeat("/a", 500):                 strings.Repeat("/a", mostSegments),
	} {
		r := Of("GET", path)
		if got := r.pattern(); got != want || r.Key() != Of("GET", want).Key() {
			t.Errorf("%q has the pattern %q, want %q and its key", path, got, want)
		}
	}
}

func TestARoutersPatternIsTheRoute(t *testing.T) {
	for pattern, want := range map[string]string{
		"POST /shops/{name}": "POST /shops/{name}", "/shops/{name}": "POST /shops/{name}",
		"example.com/shops/{name}": "POST example.com/shops/{name}",
		"":                         "POST /shops/*", "/": "POST /shops/*", "/shops/*": "POST /shops/*",
		"POST /shops/{rest...}": "POST /shops/*",
	} {
		var table Table[int]
		if got := table.Name(use(&table, Matched(pattern, "POST", "/shops/17"), recurringUses)); got != want {
			t.Errorf("under %q the route is %q, want %q", pattern, got, want)
		}
	}
}

func TestKeysTellRoutesApart(t *testing.T) {
	seen := map[Key]Route{}
	for _, r := range []Route{
		{}, Named("render"), Named("/a/b"), Of("GET", "/"), Of("GET", "/a/b"), Of("POST", "/a/b"), Of("BREW", "/a/b"),
		Of("GET", "/ab"), Of("GET", "/b/a"), Of("GET", "/a/1"), Of("GET", "/1/a"), Of("GET", "/a"),
		Matched("/a/{b}", "GET", "/a/b"), Matched("/a/{b}", "PUT", "/a/b"),
	} {
		if other, taken := seen[r.Key()]; taken {
			t.Errorf("%v and %v have the same key", r, other)
		}
		seen[r.Key()] = r
	}
	if Of("BREW", "/").Key() != Of("STEEP", "/").Key() || Of("", "/").Key() != Of("GET", "/").Key() {
		t.Error("unknown methods are one route, and no method is GET")
	}
	if Named("") != (Route{}) {
		t.Error("the zero Route is not the empty name")
	}
}

func TestAKnownRouteAllocatesNothing(t *testing.T) {
	var table Table[int]
	get := func() { table.Get(Of("GET", "/api/v1/orders/48213/items")).State++ }
	if allocations := testing.AllocsPerRun(100, get); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzName(f *testing.F) {
	f.Add("GET", "/orders/17")
	f.Add("\n", "a\x00//\xff.b/%")
	f.Fuzz(func(t *testing.T, method, path string) {
		var table Table[int]
		name := table.Name(use(&table, Of(method, path), recurringUses))
		isUnsafe := func(r rune) bool { return r < ' ' || r > '~' }
		if strings.ContainsFunc(name, isUnsafe) || len(name) > 1000 {
			t.Errorf("the name is %q", name)
		}
		name = table.Name(table.Get(Named(path)))
		if !utf8.ValidString(name) || len(name) > 1000 {
			t.Errorf("the name is %q", name)
		}
	})
}

func BenchmarkGet(b *testing.B) {
	var table Table[int]
	for b.Loop() {
		table.Get(Of("GET", "/api/v1/orders/48213")).State++
	}
}
