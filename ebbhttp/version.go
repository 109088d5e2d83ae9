package ebbhttp

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A version names the bytes of a response so exactly that the rest can be asked for (RFC 9110, section 13.1.5).
type version struct {
	validator string // a strong one: an ETag or a date
	encoding  string
	length    int64 // of the whole, or -1 if that is not known
}

// An extent is a range of bytes, with both ends included. last is -1 if it is not known.
type extent struct{ first, last int64 }

func (e extent) isBounded() bool { return e.last >= 0 }

func (e extent) size() int64 { return e.last + 1 - e.first }

func (e extent) contains(offset int64) bool {
	return e.first <= offset && (!e.isBounded() || offset <= e.last)
}

// upTo returns a bounded extent, cut short where another ends.
func (e extent) upTo(other extent) extent {
	if other.isBounded() {
		e.last = min(e.last, other.last)
	}
	return e
}

// versionOf returns resp's version, and the bytes of it that resp has.
// It reports false if a part of resp could not be told from a part of something else.
func versionOf(resp *http.Response) (v version, part extent, ok bool) {
	v.validator = strongValidator(resp.Header)
	if v.validator == "" || resp.Uncompressed {
		return v, part, false
	}
	v.encoding = resp.Header.Get("Content-Encoding")
	switch resp.StatusCode {
	case http.StatusOK:
		v.length = resp.ContentLength
		part = extent{first: 0, last: max(resp.ContentLength-1, -1)}
	case http.StatusPartialContent:
		v.length, part, ok = parseContentRange(resp.Header.Get("Content-Range"))
		if !ok {
			return v, part, false
		}
	default:
		return v, part, false
	}
	if resp.ContentLength < 0 {
		// What is compressed on the way has no length, and its ranges are not ranges of these bytes.
		return v, part, v.encoding == ""
	}
	return v, part, resp.ContentLength == part.size()
}

// parseContentRange reads a value such as "bytes 100-199/1000". The length is -1 where the value has "*".
func parseContentRange(text string) (length int64, part extent, ok bool) {
	var whole string
	_, err := fmt.Sscanf(text, "bytes %d-%d/%s", &part.first, &part.last, &whole)
	if err != nil || part.first < 0 || part.last < part.first || part.last == math.MaxInt64 {
		return 0, part, false
	}
	if whole == "*" {
		return -1, part, true
	}
	length, err = strconv.ParseInt(whole, 10, 64)
	return length, part, err == nil && part.last < length
}

// strongValidator returns the ETag unless that is weak. If there is none, it returns the date of the last change,
// provided that the resource had then been unchanged for a second. Otherwise it returns "".
func strongValidator(header http.Header) string {
	tag := header.Get("Etag")
	if strings.HasPrefix(tag, "W/") {
		return ""
	}
	date := header.Get("Last-Modified")
	if tag != "" || date == "" {
		return tag
	}
	modified, modifiedErr := http.ParseTime(date)
	sent, sentErr := http.ParseTime(header.Get("Date"))
	if modifiedErr != nil || sentErr != nil || sent.Sub(modified) < time.Second {
		return ""
	}
	return date
}

// continuedBy reports whether resp is of version v, and has the byte at offset. It returns the bytes that resp has,
// and v with its length filled in if only resp gives that.
func (v version) continuedBy(resp *http.Response, offset int64) (_ version, part extent, ok bool) {
	other, part, ok := versionOf(resp)
	if v.length < 0 {
		v.length = other.length
	}
	if other.length < 0 && resp.StatusCode == http.StatusOK {
		other.length = v.length // The whole may come in chunks this time.
	}
	return v, part, ok && other == v && part.contains(offset)
}
