#!/usr/bin/env bash
# Installs the last commit in each way that the README offers, away from the checkout, and uses it.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
lab=
trap '[ -z "$lab" ] || kill "$lab"; rm -rf "$scratch"' EXIT
cd "$scratch"
git clone -q "file://$checkout" ebb

use_every_command() {
	local ebb=$1 command
	for command in storm channel contend stability 'sim blip' 'tune quick-flaky' explain 'completion bash'; do
		# shellcheck disable=SC2086 # a command and its argument
		"$ebb" $command >out.txt
		test -s out.txt
	done
	"$ebb" storm --html report.html >out.txt
	grep -q uPlot report.html
	echo 'resilience4j.retry.instances.db.maxAttempts: 4' | "$ebb" check - --json >out.txt
	grep -q '"attempts": 4' out.txt
	test "$("$ebb" run -- echo hello)" = hello

	: >lab.txt
	"$ebb" lab --addr 127.0.0.1:0 --no-open >lab.txt &
	lab=$!
	"$ebb" run --quiet --policy 'curve=constant base=200ms attempts=100' -- grep -q http://127.0.0.1 lab.txt
	curl -fsS --noproxy '*' "$(grep -o 'http://127.0.0.1:[0-9]*' lab.txt)" >out.txt
	grep -q '<title>' out.txt
	kill "$lab"
	lab=
}

echo "== go install"
(cd ebb && GOBIN="$scratch/bin" go install ./cmd/ebb)
use_every_command "$scratch/bin/ebb"

echo "== make dist"
make -s -C ebb dist VERSION=v0.0.0-check
(cd ebb/dist && sha256sum --check --quiet SHA256SUMS && test "$(wc -l <SHA256SUMS)" = 6)
name=ebb-v0.0.0-check-$(go env GOOS)-$(go env GOARCH)
tar -xzf "ebb/dist/$name.tar.gz"
test "$("$name/ebb" --version)" = "ebb version v0.0.0-check"
test -s "$name/completions/ebb.bash"
grep -q '^==== uPlot' "$name/THIRD-PARTY-LICENSES.txt"
grep -q '^==== github.com/spf13/cobra' "$name/THIRD-PARTY-LICENSES.txt"
use_every_command "$scratch/$name/ebb"

# new_module NAME IMPORT... follows the manual's own steps.
new_module() {
	mkdir "$scratch/$1"
	cd "$scratch/$1"
	go mod init "example.com/$1" 2>/dev/null
	shift
	{
		echo 'package main'
		printf 'import _ "github.com/ebbretry/ebb%s"\n' "$@"
		echo 'import ("context"; "github.com/ebbretry/ebb")'
		echo 'func main() { if new(ebb.Retrier).Do(context.Background(), func(context.Context) error { return nil }) != nil { panic(0) } }'
	} >main.go
	sed -n 's/^\$ \(go mod .*\)/\1/p' ../ebb/docs/library.md | bash -e
	go run .
}

echo "== a module that imports everything"
new_module everything /ebbhttp /ebbgrpc /ebbotel /ebbredis
grep -q google.golang.org/grpc go.mod

echo "== a module that imports only ebb"
new_module core ''
added=$(go list -m -f '{{.Path}}' all | grep -v -e '^example.com/' -e '^github.com/ebbretry/ebb$' | xargs)
# The second is for ebb's own tests, and is never built into a program.
if [ "$added" != 'golang.org/x/time pgregory.net/rapid' ]; then
	echo "importing ebb alone should add two modules, and added: $added" >&2
	exit 1
fi
echo "install check passed"
