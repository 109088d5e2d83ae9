package ebbhttp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net"
)

// hopeless reports whether err would come again however long the wait.
// It goes by the error's type. One that has no type to tell it by is retried, which costs only time.
func hopeless(err error) bool {
	var dns *net.DNSError
	if errors.As(err, &dns) {
		return dns.IsNotFound
	}
	var file *fs.PathError
	if errors.As(err, &file) && file.Op == "read" { // The request's body cannot be read.
		return true
	}
	return wraps[*tls.CertificateVerificationError](err) ||
		wraps[x509.UnknownAuthorityError](err) ||
		wraps[x509.HostnameError](err) ||
		wraps[x509.CertificateInvalidError](err) ||
		wraps[tls.RecordHeaderError](err) || // The server does not speak TLS.
		wraps[*net.AddrError](err)
}

func wraps[T error](err error) bool {
	var target T
	return errors.As(err, &target)
}
