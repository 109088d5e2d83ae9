package run

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/suggest"
)

// conditions say which attempts are retried. With no retry filter, every failed attempt is, and the stop filter wins
// over the retry filter.
type conditions struct {
	retry, stop  attemptFilter
	matchSuccess bool
}

// attemptFilter picks the attempts that have any of its statuses or patterns.
type attemptFilter struct {
	statuses []statusRange
	patterns []*process.Pattern
}

// statusRange is a range of exit statuses, with both ends included.
type statusRange struct{ low, high uint64 }

func (c *conditions) addFlags(flags *pflag.FlagSet) {
	flags.Func("retry-on", "retry only these exit `STATUSES`, as in 1,5-7; a timeout is 124", c.retry.addStatuses)
	flags.Func("retry-on-output", "retry only if a line of output matches this `REGEXP` (or --retry-on holds)",
		c.retry.addPattern)
	flags.Func("stop-on", "never retry these exit `STATUSES`", c.stop.addStatuses)
	flags.Func("stop-on-output", "never retry if a line of output matches this `REGEXP`", c.stop.addPattern)
	flags.BoolVar(&c.matchSuccess, "match-success", false, "let --retry-on-output retry an attempt that exits with 0")
}

func (c *conditions) validate() error {
	if c.matchSuccess && len(c.retry.patterns) == 0 {
		return errors.New("--match-success needs a pattern; add --retry-on-output")
	}
	return nil
}

func (c *conditions) patterns() []*process.Pattern {
	return slices.Concat(c.retry.patterns, c.stop.patterns)
}

// succeeded reports whether an attempt needs no retry. It trusts status 0 unless --match-success is set, since a
// command that logs an error and recovers must not run twice.
func (c *conditions) succeeded(a *process.Attempt) bool {
	return a.Status == 0 && (!c.matchSuccess || !c.retry.hasOutput(a))
}

// whyNoRetry says why a failed attempt must not be retried, or is "".
func (c *conditions) whyNoRetry(a *process.Attempt) string {
	retryAny := len(c.retry.statuses)+len(c.retry.patterns) == 0
	switch {
	case c.stop.hasStatus(a):
		return "--stop-on lists it"
	case c.stop.hasOutput(a):
		return "its output matched --stop-on-output"
	case a.ReaderGone:
		return process.ErrReaderGone.Error()
	case retryAny || c.retry.hasStatus(a) || c.retry.hasOutput(a):
		return ""
	case len(c.retry.patterns) == 0:
		return fmt.Sprintf("--retry-on does not list %d", a.Status)
	case len(c.retry.statuses) == 0:
		return "its output did not match --retry-on-output"
	}
	return "neither --retry-on nor --retry-on-output holds"
}

func (f *attemptFilter) hasStatus(a *process.Attempt) bool {
	// On Windows a status has 32 bits, and a high one may be negative as an int.
	status := uint64(uint32(a.Status))
	return slices.ContainsFunc(f.statuses, func(r statusRange) bool { return r.low <= status && status <= r.high })
}

func (f *attemptFilter) hasOutput(a *process.Attempt) bool {
	return slices.ContainsFunc(f.patterns, a.Matched)
}

// addStatuses reads a list of exit statuses and ranges, such as 1,5-7.
func (f *attemptFilter) addStatuses(list string) error {
	highest := uint64(math.MaxUint8)
	if runtime.GOOS == "windows" {
		highest = math.MaxUint32
	}
	for item := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(strings.TrimSpace(first), 10, 64)
		high, highErr := strconv.ParseUint(strings.TrimSpace(last), 10, 64)
		switch {
		case cmp.Or(lowErr, highErr) != nil || max(low, high) > highest:
			return fmt.Errorf("%s is not an exit status from 1 to %d or a range of them; write a list such as 1,5-7",
				suggest.Quote(item), highest)
		case low > high:
			return fmt.Errorf("the range runs backwards; write %d-%d", high, low)
		case low == 0:
			return errors.New("0 is success, so statuses start at 1; " +
				"to retry a success by its output, see --match-success")
		}
		f.statuses = append(f.statuses, statusRange{low, high})
	}
	return nil
}

func (f *attemptFilter) addPattern(expression string) error {
	if expression == "" {
		return errors.New("an empty pattern would match every line")
	}
	pattern, err := process.CompilePattern(expression)
	if err == nil {
		f.patterns = append(f.patterns, pattern)
	}
	return err
}
