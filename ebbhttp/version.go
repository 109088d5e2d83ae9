package ebbhttp

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A version names the bytes of a response so exactly that the rest of them can be asked for (RFC 9110, section 13.1.5).
type version struct {
	validator string // a strong one: an ETag or a date
	encoding  string
	length    int64 // of the whole, or -1
}

// An extent is the bytes that a response holds. last is -1 if it is not known.
type extent struct{ first, last int64 }

func (e extent) size() int64 { return e.last + 1 - e.first }

// versionOf returns false if a part of resp could not be told from a part of something else.
func versionOf(resp *http.Response) (v version, held extent, ok bool) {
	if v.validator = strongValidator(resp.Header); v.validator == "" || resp.Uncompressed {
		return v, held, false
	}
	switch v.encoding = resp.Header.Get("Content-Encoding"); resp.StatusCode {
	case http.StatusOK:
		v.length, held, ok = resp.ContentLength, extent{0, max(resp.ContentLength-1, -1)}, true
	case http.StatusPartialContent:
		v.length, held, ok = contentRange(resp.Header.Get("Content-Range"))
	}
	if resp.ContentLength < 0 {
		// What is compressed on the way has no length, and its ranges are not ranges of these bytes.
		return v, held, ok && v.encoding == ""
	}
	return v, held, ok && resp.ContentLength == held.size()
}

func contentRange(text string) (length int64, held extent, ok bool) {
	var whole string
	if _, err := fmt.Sscanf(text, "bytes %d-%d/%s", &held.first, &held.last, &whole); err != nil || held.first < 0 || held.last < held.first || held.last == math.MaxInt64 {
		return 0, held, false
	}
	if whole == "*" {
		return -1, held, true
	}
	length, err := strconv.ParseInt(whole, 10, 64)
	return length, held, err == nil && held.last < length
}

// strongValidator takes a date only if there is no ETag, and the resource had then been unchanged for a second.
func strongValidator(header http.Header) string {
	if tag := header.Get("Etag"); strings.HasPrefix(tag, "W/") {
		return ""
	} else if tag != "" {
		return tag
	}
	text := header.Get("Last-Modified")
	if text == "" {
		return ""
	}
	modified, err := http.ParseTime(text)
	if sent, dateErr := http.ParseTime(header.Get("Date")); err != nil || dateErr != nil || sent.Sub(modified) < time.Second {
		return ""
	}
	return text
}

// continues reports whether resp holds v's bytes from an offset on.
func (v version) continues(resp *http.Response, offset int64) (version, extent, bool) {
	other, held, ok := versionOf(resp)
	if v.length < 0 {
		v.length = other.length
	}
	return v, held, ok && resp.StatusCode == http.StatusPartialContent && other == v && held.first == offset
}
