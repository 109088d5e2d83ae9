// Package keyid stands in for the key of a set of guards, which may be long, or a secret.
package keyid

import (
	"fmt"
	"hash/maphash"
)

// ID is a hash of a key. It is 0 for the empty key, and for no other.
type ID uint64

var seed = maphash.MakeSeed()

// Of returns the key's ID in this process.
func Of(key string) ID {
	if key == "" {
		return 0
	}
	return ID(maphash.String(seed, key) | 1)
}

// String is enough of the ID to tell thousands of keys apart, or "" for the empty key.
func (id ID) String() string {
	if id == 0 {
		return ""
	}
	return fmt.Sprintf("%010x", uint64(id)>>24)
}
