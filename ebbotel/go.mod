module github.com/ebbretry/ebb/ebbotel

go 1.25.0

require (
	github.com/ebbretry/ebb v0.0.0
	go.opentelemetry.io/otel v1.20.0
	go.opentelemetry.io/otel/metric v1.20.0
	go.opentelemetry.io/otel/sdk v1.20.0
	go.opentelemetry.io/otel/sdk/metric v1.20.0
	go.opentelemetry.io/otel/trace v1.20.0
)

require (
	github.com/go-logr/logr v1.3.0 // indirect
	github.com/go-logr/stdr v1.2.2 // indirect
	golang.org/x/sys v0.14.0 // indirect
	golang.org/x/time v0.14.0 // indirect
)

replace github.com/ebbretry/ebb => ../
