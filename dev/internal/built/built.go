// Package built gives the tests in dev the command, built from this checkout.
package built

import (
	"log"
	"os"
	"os/exec"
)

// OnPath builds ebb and puts it first on PATH. It is for the TestMain of a package directly below dev.
func OnPath() (remove func()) {
	bin, err := os.MkdirTemp("", "ebb-bin")
	if err != nil {
		log.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", bin, ".")
	build.Dir, build.Stderr = "../../cmd/ebb", os.Stderr
	if err := build.Run(); err != nil {
		log.Fatal(err)
	}
	os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return func() { os.RemoveAll(bin) }
}
