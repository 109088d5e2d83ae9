package ebbhttp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// hopeless reports whether err would come again however long the wait.
func hopeless(err error) bool {
	var dns *net.DNSError
	if errors.As(err, &dns) {
		return dns.IsNotFound
	}
	var file *fs.PathError
	if errors.As(err, &file) && file.Op == "read" { // of the request's body
		return true
	}
	text := err.Error()
	return has[*tls.CertificateVerificationError](err) || has[tls.RecordHeaderError](err) ||
		has[x509.UnknownAuthorityError](err) || has[x509.HostnameError](err) || has[x509.CertificateInvalidError](err) ||
		has[*net.AddrError](err) ||
		slices.ContainsFunc(hopelessTexts, func(part string) bool { return strings.Contains(text, part) })
}

func has[T error](err error) bool {
	var target T
	return errors.As(err, &target)
}

// hopelessTexts are errors to which net/http and crypto/tls give no exported type.
var hopelessTexts = []string{
	// The request is malformed.
	"unsupported protocol scheme",
	"http: no Host in request URL",
	"http: nil Request.Header",
	"http: invalid method",
	"http: invalid header",
	"http: invalid trailer",
	"http: can't write control character",
	"http: ContentLength=",
	"http: Request.ContentLength=",
	"http2: invalid ",
	"http2: unsupported scheme",
	"idna: ",
	"request body larger than specified content length",
	"request header list larger than",
	// The two sides are set up to disagree.
	"server response headers exceeded",
	"server gave HTTP response to HTTPS client",
	"Proxy Authentication Required",
	"connection not allowed by ruleset", // this and the next two come from a SOCKS proxy
	"no acceptable authentication methods",
	"username/password authentication failed",
	"tls: bad certificate",
	"tls: certificate required",
	"tls: expired certificate",
	"tls: unknown certificate",
	"tls: handshake failure",
	"tls: protocol version not supported",
	"tls: server selected unsupported protocol version",
}

// ownRefusal matches the words that Tinyproxy, Privoxy and their like put in place of "Forbidden".
var ownRefusal = regexp.MustCompile(`(?i)^[a-z ]*(forbidden|access denied|access violation|blocked|filtered)[a-z ]*$`)

// proxyForbids reports whether err is a proxy's answer to CONNECT, with a status
// that is not retried. Of that answer, net/http keeps only the words after the code.
func proxyForbids(err error) bool {
	for errors.Unwrap(err) != nil {
		if _, dialing := err.(*net.OpError); dialing { //nolint:errorlint // this is the walk
			return false
		}
		err = errors.Unwrap(err)
	}
	words := err.Error()
	for code := http.StatusMultipleChoices; code <= http.StatusNetworkAuthenticationRequired; code++ {
		if words != "" && strings.EqualFold(words, http.StatusText(code)) {
			_, final := statusClass(code)
			return final
		}
	}
	return ownRefusal.MatchString(words)
}
