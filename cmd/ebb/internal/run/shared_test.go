package run

import (
	"slices"
	"strings"
	"testing"
)

func TestALoopbackHostIsSharedOnlyOnItsMachine(t *testing.T) {
	for url, shared := range map[string]bool{
		"https://api.example/1": true, "https://localhost.example": true, "http://127.0.0.1.example": true,
		"http://localhost:8080/health": false, "http://LOCALHOST": false, "http://app.localhost/": false,
		"postgres://me@127.0.0.2:5432/db": false, "http://[::1]:80": false, "http://0.0.0.0:3000": false,
	} {
		command := strings.Fields("curl -f " + url)
		if got := slices.Equal(dependencyOf(command, "one"), dependencyOf(command, "other")); got != shared {
			t.Errorf("%s: shared between machines is %v", url, got)
		}
	}
}
