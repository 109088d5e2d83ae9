package proxy

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestHeadersPassUnchanged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client, to func(http.HandlerFunc) string) {
		p := start(t, to(func(w http.ResponseWriter, req *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, "<html>", req.Header)
		}))
		got := do(t, client, request(t, "POST", p.url, strings.NewReader("x"),
			"User-Agent", "", "X-Two", "1", "X-Two", "2", "X-Forwarded-For", "203.0.113.7", "X-Forwarded-Proto", "https"))
		want(t, "status", got.status, 500)
		want(t, "request", got.body,
			"<html>map[Content-Length:[1] X-Forwarded-For:[203.0.113.7, 127.0.0.1] X-Forwarded-Proto:[https] X-Two:[1 2]]")
		got.header.Del("Date")
		got.header.Del("Content-Length")
		want(t, "answer", fmt.Sprint(got.header), "map[Set-Cookie:[a=1 b=2]]")
	})
}

func TestForwardingHeadersOfAStrangerAreDropped(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Header) })
	for trust, passed := range map[string]bool{"none": false, "10.0.0.0/8,::1": false, "127.0.0.1": true, "all": true} {
		got := get(t, start(t, to, "--trust", trust).url,
			"X-Forwarded-Proto", "https", "X-Forwarded-Ssl", "on", "Forwarded", "for=x", "X-Forwarded-For", "a")
		for _, name := range []string{"X-Forwarded-Proto:", "X-Forwarded-Ssl:", "Forwarded:"} {
			want(t, trust+" passes "+name, strings.Contains(got.body, name), passed)
		}
		want(t, trust+" appends", strings.Contains(got.body, "For:[a, 127.0.0.1]"), true)
	}
}

func TestOnlyThePathAndQueryOfARequestLineCount(t *testing.T) {
	other := strings.TrimPrefix(serve(t, func(http.ResponseWriter, *http.Request) { t.Error("it went elsewhere") }), "http://")
	to := serve(t, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.RequestURI) })
	plain, prefixed := start(t, to), start(t, to+"/v%2F1/")
	for _, c := range []struct{ line, plain, prefixed string }{
		{"GET /a%2Fb/%7e?x=1;y=%zz&&", "/a%2Fb/%7e?x=1;y=%zz&&", "/v%2F1/a%2Fb/%7e?x=1;y=%zz&&"},
		{"GET /a|b%2F{c}/é?", "/a|b%2F{c}/é?", "/v%2F1/a|b%2F{c}/é?"},
		{"GET //" + other + "/a", "//" + other + "/a", "/v%2F1//" + other + "/a"},
		{"GET //a|b%2Fc", "//a%7Cb%2Fc", "/v%2F1//a|b%2Fc"},
		{"GET http://u:p@" + other + "/a?b", "/a?b", "/v%2F1/a?b"},
		{"GET /a/../b/./", "/a/../b/./", "400"},
		{"GET /%2e%2E%2fb", "/%2e%2E%2fb", "400"},
		{"GET /..;/b", "/..;/b", "400"},
		{"GET http:" + other, "400", "400"},
		{"CONNECT " + other, "405", "405"},
	} {
		for p, wanted := range map[*running]string{plain: c.plain, prefixed: c.prefixed} {
			got := dial(t, p.address, c.line+" HTTP/1.1\r\nHost: "+other+"\r\n\r\n").reply(t)
			if got.status != http.StatusOK {
				got.body = fmt.Sprint(got.status)
			}
			want(t, c.line, got.body, wanted)
		}
	}
}

func TestHostSuitsTheUse(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Host) })
	own := strings.TrimPrefix(to, "http://")
	for flags, wanted := range map[string]string{
		"": "shop.example", "--policy default": "shop.example", "--gate off --policy default": own,
		"--host upstream": own, "--gate off --host caller": "shop.example",
	} {
		p := start(t, to, strings.Fields(flags)...)
		want(t, flags, dial(t, p.address, "GET / HTTP/1.1\r\nHost: shop.example\r\n\r\n").reply(t).body, wanted)
	}
	for to, keeps := range map[string]bool{"https://api.example": false, "https://localhost:8443": true, "http://app:80": true} {
		o := defaults()
		o.to = to
		must(t, o.resolve(Command().Flags(), settings{}))
		want(t, to, o.keepHost, keeps)
	}
}

func TestTheUserOfTheURLSignsIn(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Header.Get("Authorization")) })
	p := start(t, strings.Replace(to, "//", "//Aladdin:open%20sesame@", 1))
	want(t, "with none", get(t, p.url).body, "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==")
	want(t, "with the caller's", get(t, p.url, "Authorization", "Bearer x").body, "Bearer x")
}

func TestBodiesAndTrailersPassUnchanged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client, to func(http.HandlerFunc) string) {
		p := start(t, to(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			w.Header().Set("Trailer", "Announced")
			w.Header().Set("Length", fmt.Sprint(req.ContentLength))
			w.(http.Flusher).Flush()
			_, _ = w.Write(body)
			w.Header().Set("Announced", req.Trailer.Get("Sum"))
			w.Header().Set(http.TrailerPrefix+"Late", "yes")
		}), "--max-body", "64KiB")
		for _, size := range []int{1, 511, 512, 513, 32 << 10, 64<<10 - 1, 64 << 10, 64<<10 + 1, 64<<10 + 2, 3 << 20} {
			text := randomText(size)
			got := do(t, client, request(t, "POST", p.url, strings.NewReader(text)))
			want(t, fmt.Sprint(size, " bytes came back"), got.body == text, true)
			want(t, "length", got.header.Get("Length"), fmt.Sprint(size))

			req := request(t, "POST", p.url, unsized(text))
			req.Trailer = http.Header{"Sum": {"42"}}
			got = do(t, client, req)
			want(t, fmt.Sprint(size, " unsized bytes came back"), got.body == text, true)
			want(t, "trailers", fmt.Sprint(got.trailer), "map[Announced:[42] Late:[yes]]")
		}
	})
}

// Each line is sent only once the one before has come back. The upstream then ends while the request is still open.
func TestAStreamGoesBothWaysAtOnce(t *testing.T) {
	for _, maxBody := range []string{"1MiB", "8"} {
		eachProtocol(t, func(t *testing.T, client *http.Client, to func(http.HandlerFunc) string) {
			p := start(t, to(func(w http.ResponseWriter, req *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.Header().Set("Connection", "close")
				lines := bufio.NewScanner(req.Body)
				for i := 0; i < 5 && lines.Scan(); i++ {
					fmt.Fprintln(w, lines.Text())
					w.(http.Flusher).Flush()
				}
				w.Header().Set(http.TrailerPrefix+"Done", "yes")
			}), "--policy", quick+" hedge=1ms", "--max-body", maxBody)
			body, send := io.Pipe()
			defer send.Close()
			go fmt.Fprintln(send, "line 0")
			resp, err := client.Do(request(t, "PUT", p.url, body))
			must(t, err)
			defer resp.Body.Close()
			lines := bufio.NewScanner(resp.Body)
			for i := range 5 {
				lines.Scan()
				want(t, "echo", lines.Text(), fmt.Sprint("line ", i))
				if i < 4 {
					fmt.Fprintln(send, "line", i+1)
				}
			}
			want(t, "more", lines.Scan(), false)
			must(t, lines.Err())
			want(t, "trailer", resp.Trailer.Get("Done"), "yes")
		})
	}
}

func TestEventsComeAtOnceHoldNoPlaceAndEndWithTheirReader(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client, to func(http.HandlerFunc) string) {
		ended := make(chan bool, 2)
		p := start(t, to(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: 1\n\n")
			w.(http.Flusher).Flush()
			<-req.Context().Done()
			ended <- true
		}), "--gate", "max=1", "--linger", "1h")
		var streams []io.Closer
		for range 2 {
			resp, err := client.Get(p.url) //nolint:bodyclose // below
			must(t, err)
			line, _ := bufio.NewReader(resp.Body).ReadString('\n')
			want(t, "event", line, "data: 1\n")
			streams = append(streams, resp.Body)
		}
		for _, stream := range streams {
			stream.Close()
			receive(t, ended)
		}
	})
}

// echoAfterUpgrade answers an upgrade, and sends back all that follows.
func echoAfterUpgrade(w http.ResponseWriter, req *http.Request) {
	if req.Header.Get("Upgrade") == "" {
		fmt.Fprint(w, req.Proto)
		return
	}
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", req.Header.Get("Upgrade"))
	_, _ = io.Copy(conn, rw)
}

func upgrade(t *testing.T, p *running, protocol string) wire {
	t.Helper()
	conn := dial(t, p.address, "GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n")
	want(t, "status", conn.reply(t).status, http.StatusSwitchingProtocols)
	return conn
}

func (w wire) echoes(t *testing.T) {
	t.Helper()
	text := randomText(100_000)
	go io.WriteString(w, text) //nolint:errcheck // the read fails too
	back := make([]byte, len(text))
	_, err := io.ReadFull(w.reader, back)
	must(t, err)
	want(t, "the bytes came back", string(back) == text, true)
}

func TestThePartsOfASlowAnswerOfKnownLengthDoNotWaitForItsEnd(t *testing.T) {
	p := start(t, serve(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Length", "10")
		fmt.Fprint(w, "first")
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}), "--linger", "0s")
	first := make(chan string, 1)
	req := request(t, "GET", p.url, nil)
	go func() {
		if resp, err := clientOf(t, 1).Do(req); err == nil {
			defer resp.Body.Close()
			part, _ := io.ReadAll(io.LimitReader(resp.Body, 5))
			first <- string(part)
		}
	}()
	want(t, "the first part", receive(t, first), "first")
}

func TestAnUpgradeIsATunnelThatHoldsNoPlace(t *testing.T) {
	p := start(t, serve(t, echoAfterUpgrade), "--gate", "max=1 queue=0", "--policy", "timeout=10s", "--linger", "1h")
	first, second := upgrade(t, p, "websocket"), upgrade(t, p, "websocket")
	first.echoes(t)
	second.echoes(t)

	offer := "GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n"
	want(t, "the answer to an offer of h2c", dial(t, p.address, offer).reply(t).body, "HTTP/1.1")
}

func TestAnUpstreamOverTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoAfterUpgrade))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)

	doubtful := start(t, server.URL)
	want(t, "status with an unknown certificate", get(t, doubtful.url).status, http.StatusBadGateway)
	want(t, "the log says why", strings.Contains(doubtful.log.String(), "certificate"), true)

	p := start(t, server.URL)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	for _, transport := range p.upstream.transports() {
		transport.Base.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	want(t, "protocol", get(t, p.url).body, "HTTP/2.0")
	upgrade(t, p, "websocket").echoes(t)
	upgrade(t, p, "SPDY/3.1").echoes(t)
}

func TestAnAnswerThatIsCutIsCutForTheCaller(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client, to func(http.HandlerFunc) string) {
		p := start(t, to(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}))
		resp, err := client.Get(p.url)
		if err == nil {
			defer resp.Body.Close()
			_, err = io.ReadAll(resp.Body)
		}
		want(t, "it failed", err != nil, true)
	})
}

func TestTheUpstreamMayRefuseALargeUploadBeforeItIsSent(t *testing.T) {
	p := start(t, serve(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/no" {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		_, _ = io.Copy(w, req.Body)
	}), "--max-body", "4")
	const head = " HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: "
	want(t, "refusal", dial(t, p.address, "PUT /no"+head+"5\r\n\r\n").reply(t).status, http.StatusRequestEntityTooLarge)

	for _, body := range []string{"abc", "abcde"} {
		conn := dial(t, p.address, fmt.Sprint("PUT /yes", head, len(body), "\r\n\r\n"))
		got := conn.reply(t)
		want(t, "first status", got.status, http.StatusContinue)
		fmt.Fprint(conn, body)
		for got.status == http.StatusContinue {
			got = conn.reply(t)
		}
		want(t, "body", got.body, body)
	}
}

func TestStreamsOfOneConnectionDoNotWaitForEachOther(t *testing.T) {
	var open atomic.Int64
	release := make(chan struct{})
	defer close(release)
	p := start(t, serve(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/stalls" {
			open.Add(1)
			<-release
			return
		}
		size, _ := io.Copy(io.Discard, req.Body)
		fmt.Fprint(w, size)
	}), "--gate", "off")
	client := clientOf(t, 2)
	want(t, "a first request", do(t, client, request(t, "GET", p.url, nil)).body, "0")

	begin(client, request(t, "PUT", p.url+"/stalls", rand.NewChaCha8([32]byte{})))
	for range 300 {
		begin(client, request(t, "GET", p.url+"/stalls", nil))
	}
	eventually(t, "all are open", func() bool { return open.Load() == 301 })
	want(t, "an upload", do(t, client, request(t, "PUT", p.url, unsized(randomText(8<<20)))).body, fmt.Sprint(8<<20))
	want(t, "connections", p.counts.connections.Load(), 1)
}
