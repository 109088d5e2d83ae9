package ebbhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// StatusError stands for a response that was not a success, in an [ebb.Event], in
// [Err], and in the error of a call whose context ended while it waited to retry.
type StatusError struct {
	Code int
}

// Error gives the code and its standard name. The server's own words are left out, as they may echo the request.
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", e.Code, http.StatusText(e.Code)))
}

// timeoutError is the expiry of the policy's timeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no response within the attempt's timeout of %v", time.Duration(e))
}

func (timeoutError) Timeout() bool { return true }

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// stallError is a body's silence for as long as the policy's timeout.
type stallError time.Duration

func (e stallError) Error() string {
	return fmt.Sprintf("no more of the body came within the attempt's timeout of %v", time.Duration(e))
}

func (stallError) Timeout() bool { return true }

// nameSchemeMismatch gives the error that http.Client would for an HTTP server at an https URL.
// The client cannot do so itself once the error is wrapped.
func nameSchemeMismatch(err error) error {
	var record tls.RecordHeaderError
	if errors.As(err, &record) && string(record.RecordHeader[:]) == "HTTP/" {
		return http.ErrSchemeMismatch
	}
	return err
}

// redact takes URLs out of err's text, all but their scheme and host. net/http
// seldom quotes one, but a Base that wraps it often does.
func redact(err error, u *url.URL) error {
	var pairs []string
	var inner *url.Error
	if errors.As(err, &inner) {
		origin := ""
		if other, err := url.Parse(inner.URL); err == nil {
			origin = originOf(other)
		}
		pairs = append(pairs, strconv.Quote(inner.URL), strconv.Quote(origin))
	}
	if u.Host != "" {
		pairs = append(pairs, u.String(), originOf(u), u.Redacted(), originOf(u))
	}
	if u.User != nil {
		pairs = append(pairs, u.User.String()+"@", "")
	}
	if len(u.Path) > 1 {
		// Only in quotes, since a short path can be part of any text.
		pairs = append(pairs, strconv.Quote(u.EscapedPath()), `"…"`, strconv.Quote(u.Path), `"…"`)
	}
	if u.RawQuery != "" {
		pairs = append(pairs, u.RequestURI(), "…", "?"+u.RawQuery, "?…")
	}
	text := err.Error()
	if clean := strings.NewReplacer(pairs...).Replace(text); clean != text {
		return &redactedError{clean, err}
	}
	return err
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

// redactedError is an error with other text.
type redactedError struct {
	text string
	err  error
}

func (e *redactedError) Error() string { return e.text }

func (e *redactedError) Unwrap() error { return e.err }
