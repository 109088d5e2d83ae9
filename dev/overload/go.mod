module github.com/ebbretry/ebb/dev/overload

go 1.26.0

require (
	github.com/ebbretry/ebb v0.0.0
	github.com/failsafe-go/failsafe-go v0.9.8
	github.com/platinummonkey/go-concurrency-limits v1.0.2
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/influxdata/tdigest v0.0.1 // indirect
	golang.org/x/time v0.16.0 // indirect
)

replace github.com/ebbretry/ebb => ../../
