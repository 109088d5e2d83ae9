module github.com/ebbretry/ebb/sim

go 1.25.0

require (
	github.com/HdrHistogram/hdrhistogram-go v1.4.0
	github.com/ebbretry/ebb v0.0.0
	go.yaml.in/yaml/v4 v4.0.0
	golang.org/x/text v0.37.0
	golang.org/x/time v0.14.0
	pgregory.net/rapid v1.3.0
)

replace github.com/ebbretry/ebb => ../
