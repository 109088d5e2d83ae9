package ebbhttp_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func TestResponseSaysHowItsCallEnded(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct {
			method   string
			statuses []int
			attempts int
			reason   ebb.Reason
		}{
			{"GET", []int{200}, 1, ebb.ReasonSuccess}, {"GET", []int{503, 200}, 2, ebb.ReasonSuccess},
			{"GET", []int{503}, 3, ebb.ReasonAttempts}, {"GET", []int{503, 404}, 2, ebb.ReasonPermanent},
			{"POST", []int{500}, 1, ebb.ReasonPermanent},
		} {
			s := p.serve(t, quick, statuses(c.statuses...))
			client := &http.Client{Transport: &wrapper{next: s.transport}, Timeout: time.Hour} // which replaces the body
			got := fetch(baseFunc(client.Do), newRequest(t, c.method, s.URL, nil))
			err := ebbhttp.Err(got.resp)
			if attempts := ebbhttp.Attempts(got.resp); attempts != c.attempts || (err == nil) != (c.reason == ebb.ReasonSuccess) {
				t.Fatalf("%v: %d attempts, and %v", c, attempts, err)
			}
			if err != nil {
				got.wantGaveUp(t, c.reason, c.attempts)
				if status := new(ebbhttp.StatusError); !errors.As(err, &status) || status.Code != got.status {
					t.Errorf("%v lacks the status %d", err, got.status)
				}
			}
		}
	})
}

func TestEndingBelongsToOneResponse(t *testing.T) {
	s := http1.serve(t, quick, statuses(503, 404, 200))
	again := fetch(s.transport, s.get(t).resp.Request)
	again.want(t, 200, "answer 3")
	for _, resp := range []*http.Response{again.resp, {StatusCode: http.StatusBadGateway}, nil} {
		if err, attempts := ebbhttp.Err(resp), ebbhttp.Attempts(resp); err != nil || attempts != 1 {
			t.Errorf("%v has %v after %d attempts", resp, err, attempts)
		}
	}
}
