// Package scoped divides a fleet's store. It is apart so that package ebb needs no cryptography.
package scoped

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/ebbretry/ebb/internal/fleet"
)

// Store returns the part of a store that belongs to some names, such as a host and a key, or nil for a nil store.
// The store sees only a digest of the names, since they come from requests and may be secrets.
func Store(store fleet.Store, names ...string) fleet.Store {
	if store == nil {
		return nil
	}
	return part{store, Digest(names...)}
}

// Digest stands for the names in a store.
func Digest(names ...string) string {
	digest := sha256.New()
	for _, name := range names {
		fmt.Fprintf(digest, "%d:%s", len(name), name)
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

type part struct {
	store fleet.Store
	name  string
}

func (p part) Join(set string, member fleet.Member) fleet.Link {
	return p.store.Join(p.name+set, member)
}
