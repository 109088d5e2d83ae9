package infer

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
)

const (
	// A retry's waits tell its jitter once there are fewestGaps of them.
	fewestGaps = 8
	// No more than mostAssumedAttempts are assumed.
	mostAssumedAttempts = 10
)

// policy is the text of the policy that fits the link's attempts, and the reason for it.
func (l *link) policy() (text, why string) {
	switch {
	case l.failures == 0:
		return "none", "assumed: no attempt failed, so no retry could show"
	case l.retried == 0:
		return "none", fmt.Sprintf("measured: no retry followed %s", report.Plural(l.failures, "failure"))
	}
	attempts, doubt := l.attemptsAllowed()
	words := append([]string{fmt.Sprintf("attempts=%d", attempts)}, backoff(l.gaps())...)
	why = fmt.Sprintf("measured from %s; %s", report.Counted(l.retried, "retry", "retries"), doubt)
	return strings.Join(append(words, "budget=off"), " "), why
}

// attemptsAllowed returns the policy's attempts, and what about it is assumed. Only calls that gave up can show the
// number.
func (l *link) attemptsAllowed() (attempts int, doubt string) {
	var lengths, gaveUp []int
	calls := 0
	for _, r := range l.attempts {
		if r.isRetry {
			continue
		}
		calls++
		length := 1
		for ; r.retry != nil; r = r.retry {
			length++
		}
		lengths = append(lengths, length)
		if length > 1 && r.failed {
			gaveUp = append(gaveUp, length)
		}
		attempts = max(attempts, length)
	}
	if len(gaveUp) > 0 {
		// Without resend counts, a call that follows one that gave up can look like more of it.
		usual := groupBy(gaveUp, func(length int) int { return length })[0][0]
		if !l.counted && count(lengths, func(length int) bool { return length > usual }) < len(gaveUp)/2 {
			attempts = usual
		}
		return attempts, "the budget is assumed"
	}
	// The simulator's failures are independent, and it must give up about as seldom as the traces did.
	seen, failing := attempts, float64(l.failures)/float64(len(l.attempts))
	seldom := min(3, float64(len(l.byCaller()))/20)
	for attempts < mostAssumedAttempts && float64(calls)*math.Pow(failing, float64(attempts)) > seldom {
		attempts++
	}
	return attempts, fmt.Sprintf("none gave up, so attempts (at least %d) and the budget are assumed", seen)
}

// gaps are the waits before the first retry, the second, and so on.
func (l *link) gaps() (gaps []sample) {
	for _, r := range l.attempts {
		if r.isRetry {
			continue
		}
		for n := 0; r.retry != nil; n, r = n+1, r.retry {
			if n == len(gaps) {
				gaps = append(gaps, nil)
			}
			gaps[n] = append(gaps[n], max(0, r.retry.sent-r.received))
		}
	}
	for _, each := range gaps {
		sorted(each)
	}
	return gaps
}

// backoff gives the words of the curve. It goes by inner percentiles, since any wait may run late.
func backoff(gaps []sample) (words []string) {
	first := gaps[0]
	if first.median() < clockGrain {
		return []string{"curve=none"}
	}
	jitter, jitterWord := 0.0, "none"
	if width := float64(first.at(0.8)-first.at(0.2)) / 0.6; len(first) >= fewestGaps && width > float64(2*clockGrain) {
		switch share := width / (float64(first.median()) + width/2); {
		case share > 0.75:
			jitter, jitterWord = 1, "full"
		case share > 0.42:
			jitter, jitterWord = 0.5, "equal"
		case share > 0.15:
			jitter = math.Round(share*20) / 20
			jitterWord = units.FormatShare(rounded(jitter))
		}
	}
	ceiling := func(s sample) time.Duration {
		if jitter == 0 {
			return max(s.at(0.25), s.median()*3/4, clockGrain)
		}
		return time.Duration(float64(s.at(0.85)) / (1 - 0.15*jitter))
	}
	typed := func(s sample) string {
		t := ceiling(s)
		doubt := t/50 + time.Duration(jitter*float64(t)/math.Sqrt(float64(len(s))))
		return units.FormatDuration(roundest(t, t-doubt-min(clockGrain*3/2, t/4), t+doubt))
	}
	for len(gaps) > 1 && jitter > 0 && len(gaps[len(gaps)-1]) < fewestGaps/2 {
		gaps = gaps[:len(gaps)-1]
	}
	words = []string{"base=" + typed(first)}
	if len(gaps) > 1 {
		factor := float64(ceiling(gaps[1])) / float64(ceiling(first))
		last := gaps[len(gaps)-1]
		switch {
		case factor < 1.25:
			words = append(words, "curve=constant")
		case math.Abs(factor-2) > 0.25+0.25*jitter:
			words = append(words, "factor="+units.FormatNumber(math.Round(2*factor)/2))
		}
		uncapped := float64(ceiling(first)) * math.Pow(factor, float64(len(gaps)-1))
		if factor >= 1.25 && ceiling(last) > ceiling(first)*5/4 && float64(ceiling(last)) < 0.7*uncapped {
			words = append(words, "cap="+typed(last))
		}
	}
	return append(words, "jitter="+jitterWord)
}
