package drill

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// fan has one service that calls each of the others now and then.
func fan(services int) string {
	var calls []string
	var leaves strings.Builder
	for i := 1; i < services; i++ {
		calls = append(calls, fmt.Sprintf("{service: s%d, share: 1%%}", i))
		fmt.Fprintf(&leaves, ", s%d: {workers: 1, work: 1ms}", i)
	}
	return fmt.Sprintf("clients: {web: {rate: 20/s, calls: [s0]}}\nservices: {s0: {workers: 9, work: 1ms, calls: [%s]}%s}",
		strings.Join(calls, ", "), &leaves)
}

func TestThePartOfASystemThatARefusalAdvisesIsAccepted(t *testing.T) {
	for limit, row := range map[string]struct {
		services int
		work     Work
	}{
		"memory": {900, Work{Runs: 1, Policies: 1, Grids: 2}},
		"time":   {400, Work{Runs: 1, Policies: 1, Grids: 6, Extra: 60}},
	} {
		check := func(services int) error {
			s, p := planned(t, fan(services))
			return p.CheckSize(Study.NewJob(), s, row.work)
		}
		refusal := check(row.services)
		advised := regexp.MustCompile(`of about (\d+) services`).FindStringSubmatch(fmt.Sprint(refusal))
		if advised == nil {
			t.Fatalf("past the limit on %s, the error is %v", limit, refusal)
		}
		services, _ := strconv.Atoi(advised[1])
		if err := check(services); err != nil || services < row.services/4 {
			t.Errorf("past the limit on %s it advises %d services, and the error is then %v", limit, services, err)
		}
	}
}
