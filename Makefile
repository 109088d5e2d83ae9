PRODUCT := . ebbgrpc ebbotel ebbredis sim cmd/ebb
DEV := dev dev/presets dev/overload
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION)
BENCHSTAT := golang.org/x/perf/cmd/benchstat@v0.0.0-20260929162123-406019bb8b68
BENCH ?= .
COUNT ?= 6
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: build test test-all lint lint-js bench dist site

build:
	go build -o bin/ebb ./cmd/ebb

# in runs a command in each of some modules. With no workspace, each is held to the versions that it requires.
in = @for module in $(1); do (cd $$module && export GOWORK=off && $(2)) || exit 1; done

test:
	$(call in,$(PRODUCT),go test -race -count 1 -timeout 30m ./...)
	go test -count 1 ./internal/core ./sim/service ./cmd/ebb/internal/importer/traces # their long tests leave themselves out of a race build

# Browsers, peers, baselines, real programs and the manual.
test-all:
	$(call in,$(DEV),go test -count 1 -timeout 30m ./...)

lint: $(GOLANGCI_LINT)
	$(call in,$(PRODUCT) $(DEV),$(GOLANGCI_LINT) run ./... && go mod tidy -diff)

# Only this target needs Node.
lint-js:
	cd cmd/ebb/internal/lab && npm ci --no-audit --no-fund && npm run lint

$(GOLANGCI_LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

bench:
	@mkdir -p bin
	cd dev && go test -p 1 -run '^$$' -bench '$(BENCH)' -benchmem -count $(COUNT) -timeout 2h ./... > ../bin/bench.txt
	go run $(BENCHSTAT) -col /impl bin/bench.txt

dist:
	cd dev && go run ./dist -version '$(VERSION)'

# The lab as static files, for any web host.
site:
	rm -rf dist/site
	cd dev && go run ./dist -site dist/site
