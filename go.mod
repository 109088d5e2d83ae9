module github.com/ebbretry/ebb

go 1.25.0

require (
	golang.org/x/time v0.14.0
	pgregory.net/rapid v1.3.0
)
