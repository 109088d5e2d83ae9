// Package rig holds the small steps that tests with real programs share. Each ends the test if it fails.
package rig

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds. It allows a minute, since the machine may be busy.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %s", what)
		}
	}
}

// AwaitListener waits until a server takes a connection at the address.
func AwaitListener(t testing.TB, network, address string) {
	t.Helper()
	Eventually(t, "a server listens at "+address, func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
}

// FreeAddress returns the host with a port on which nothing listens.
func FreeAddress(t testing.TB, host string) string {
	t.Helper()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// WriteFile writes a file in a new temporary folder, and returns its path.
func WriteFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
