package ebbredis

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb/internal/core"
)

// keyFormat is in every name below. It changes whenever the meaning of a key or a message does, so that processes
// which would misread each other do not meet.
const keyFormat = "v1"

// keyPrefix has the fleet's name as a hash tag, so that a cluster keeps its keys and subscriptions on one node.
func (s *Store) keyPrefix() string {
	return "ebb:" + keyFormat + ":{" + url.PathEscape(cmp.Or(s.Name, "default")) + "}:"
}

// ledgerKey names the hash that holds the ledger of one set of guards.
func (s *Store) ledgerKey(set string) string { return s.keyPrefix() + "ledger:" + set }

// accountKey names the hash that counts the retries of one account in a set's ledger. Account 0 is in the ledger's
// own hash, where processes that do not tell routes apart keep all of theirs.
func (s *Store) accountKey(set string, account core.Account) string {
	if account == 0 {
		return s.ledgerKey(set)
	}
	return fmt.Sprintf("%sretries:%s:%d", s.keyPrefix(), set, account)
}

// censusKey names the sorted set of the processes that have a rate.
func (s *Store) censusKey() string { return s.keyPrefix() + "members" }

// holdsChannel names the channel on which holds are published. It includes the number of the database, since a
// server's channels are common to all of its databases.
func (s *Store) holdsChannel() string {
	var database int
	if client, ok := s.Client.(interface{ Options() *redis.Options }); ok {
		database = client.Options().DB
	}
	return fmt.Sprintf("%sholds:%d", s.keyPrefix(), database)
}
