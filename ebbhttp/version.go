package ebbhttp

import (
	"fmt"
	"net/http"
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

// versionOf returns false if a part of resp could not be told from a part of something else.
func versionOf(resp *http.Response) (version, extent, bool) {
	v := version{validator: strongValidator(resp.Header), encoding: resp.Header.Get("Content-Encoding"), length: resp.ContentLength}
	held := extent{0, max(resp.ContentLength-1, -1)}
	if resp.StatusCode == http.StatusPartialContent {
		var length string
		if _, err := fmt.Sscanf(resp.Header.Get("Content-Range"), "bytes %d-%d/%s", &held.first, &held.last, &length); err != nil {
			return v, held, false
		}
		if _, err := fmt.Sscanf(length, "%d", &v.length); err != nil {
			v.length = -1
		}
	}
	// What is compressed on the way has no length, and its ranges are not ranges of these bytes.
	return v, held, v.validator != "" && !resp.Uncompressed && (v.encoding == "" || v.length >= 0) &&
		(resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent)
}

// strongValidator takes a date only if there is no ETag, and the resource had then been unchanged for a second.
func strongValidator(header http.Header) string {
	if tag := header.Get("Etag"); strings.HasPrefix(tag, "W/") {
		return ""
	} else if tag != "" {
		return tag
	}
	text := header.Get("Last-Modified")
	modified, err := http.ParseTime(text)
	if sent, dateErr := http.ParseTime(header.Get("Date")); err != nil || dateErr != nil || sent.Sub(modified) < time.Second {
		return ""
	}
	return text
}

// continues reports whether resp holds v's bytes from an offset on.
func (v version) continues(resp *http.Response, offset int64) (version, bool) {
	other, held, ok := versionOf(resp)
	if v.length < 0 {
		v.length = other.length
	}
	return v, ok && resp.StatusCode == http.StatusPartialContent && other == v && held.first == offset
}
