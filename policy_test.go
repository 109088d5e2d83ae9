package ebb_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebbretry/ebb"
)

func TestValidateRefusesNonsenseInEveryField(t *testing.T) {
	everything := parse(t, "timeout=adaptive breaker=on throttle=on rate=1/s")
	nonsense := map[reflect.Kind][]any{
		reflect.Uint8: {200}, reflect.Int: {-1}, reflect.Int64: {-1},
		reflect.Float64: {-0.1, math.NaN(), math.Inf(1), math.Inf(-1)},
	}
	for i, field := range reflect.VisibleFields(reflect.TypeOf(everything)) {
		for _, value := range nonsense[field.Type.Kind()] {
			p := everything
			reflect.ValueOf(&p).Elem().Field(i).Set(reflect.ValueOf(value).Convert(field.Type))
			if err := p.Validate(); err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), ".", ""), strings.ToLower(field.Name)+" ") {
				t.Errorf("%s = %v gives %v", field.Name, value, err)
			}
		}
	}
}

func TestInvalidPolicyMakesNoAttempt(t *testing.T) {
	bad := ebb.Policy{Base: time.Second, Cap: ms}
	r := &ebb.Retrier{Policy: bad}
	never := func(context.Context) (bool, error) {
		t.Error("an attempt was made")
		return true, nil
	}
	_, fromGet := ebb.Get(t.Context(), r, never)
	call := new(ebb.Retrier).BeginWith(t.Context(), bad)
	defer call.Close()
	if call.Next() {
		t.Error("a call may start")
	}
	for _, err := range []error{fromGet, r.Poll(t.Context(), never), call.Err()} {
		if err == nil || err.Error() != bad.Validate().Error() {
			t.Errorf("got %v, want %v", err, bad.Validate())
		}
	}
	if state := r.State(); state != (ebb.State{}) {
		t.Errorf("the state is %+v", state)
	}
}

func TestPolicyWait(t *testing.T) {
	for _, test := range []struct {
		policy string
		retry  int
		wait   time.Duration
		ok     bool
	}{
		{"base=1s attempts=4", 1, time.Second, true},
		{"base=1s attempts=4", 3, 4 * time.Second, true},
		{"base=1s attempts=4", 4, 8 * time.Second, false},
		{"base=1s attempts=1", 1, time.Second, false},
		{"base=1s", 0, time.Second, true},
		{"base=1s", math.MinInt, time.Second, true},
		{"base=1m", 1, time.Minute, true},
		{"cap=10ms", 1, 10 * ms, true},
		{"cap=1h attempts=unlimited", math.MaxInt, time.Hour, true},
	} {
		if wait, ok := parse(t, test.policy+" jitter=0").Wait(test.retry); wait != test.wait || ok != test.ok {
			t.Errorf("%s, retry %d: %v, %v; want %v, %v", test.policy, test.retry, wait, ok, test.wait, test.ok)
		}
	}
	if wait, ok := (ebb.Policy{Base: -time.Hour}).Wait(1); wait <= 0 || wait > time.Second || !ok {
		t.Errorf("an invalid policy waits %v, %v", wait, ok)
	}
}

func TestPolicyWaitGrowsUnderDecorrelatedJitter(t *testing.T) {
	// With no memory of earlier waits, none could pass three times the base. About nine in ten do.
	p := parse(t, "base=1s cap=1h jitter=decorrelated")
	for range 100 {
		if wait, _ := p.Wait(10); wait > 3*time.Second {
			return
		}
	}
	t.Error("the tenth wait is never longer than a first one")
}

func TestPolicyWaitStaysUnderTheCap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := anyPolicy(t)
		limit := cmp.Or(p.Cap, max(p.Base, 20*time.Second))
		for _, retry := range []int{1, 38, 70, 10_000, rapid.Int().Draw(t, "retry")} {
			if wait, _ := p.Wait(retry); wait < 0 || wait > limit {
				t.Fatalf("%v waits %v before retry %d", p, wait, retry)
			}
		}
	})
}

func TestANamedValueIsValidOnlyInItsOwnField(t *testing.T) {
	named := map[string]any{
		"Unlimited": int64(ebb.Unlimited), "NoReserve": int64(ebb.NoReserve), "AdaptiveTimeout": ebb.AdaptiveTimeout,
		"NoJitter": ebb.NoJitter, "Decorrelated": ebb.Decorrelated, "NoBudget": ebb.NoBudget,
	}
	own := []string{"Attempts Unlimited", "Cap Unlimited", "BudgetReserve NoReserve", "Timeout AdaptiveTimeout", "Jitter NoJitter", "Jitter Decorrelated", "Budget NoBudget"}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[ebb.Policy]()) {
		for name, value := range named {
			v := reflect.ValueOf(value)
			if field.Type.Kind() == reflect.Uint8 || v.CanFloat() && field.Type.Kind() != reflect.Float64 {
				continue // it would not compile
			}
			p := ebb.Policy{Curve: ebb.Polynomial, Timeout: ebb.AdaptiveTimeout, Breaker: 0.5, Throttle: 2, Rate: 1}
			reflect.ValueOf(&p).Elem().FieldByIndex(field.Index).Set(v.Convert(field.Type))
			var invalid *ebb.PolicyError
			refused := errors.As(p.Validate(), &invalid)
			if refused == slices.Contains(own, field.Name+" "+name) || refused && !strings.EqualFold(strings.ReplaceAll(invalid.Key, ".", ""), field.Name) {
				t.Errorf("%s: ebb.%s gives %v", field.Name, name, p.Validate())
			}
		}
	}
}

// A policy that held a named value in the wrong field was written as such text.
func TestNumbersInTextAreNeverNamedValues(t *testing.T) {
	for _, text := range []string{"timeout=2562047h47m16.854775807s", "budget=5e-322%", "inflight=9223372036854775807", "rate=9.223372036854776e+18/s"} {
		if p := parse(t, text); p != parse(t, p.String()) {
			t.Errorf("%s is read as %v", text, p)
		}
	}
}

func TestAPolicyErrorHasItsKey(t *testing.T) {
	for text, key := range map[string]string{
		"base=soon": "base", "atempts=5": "atempts", "base=2s cap=1s": "cap", "breaker.open=1s": "breaker", "ethernot": "",
	} {
		var invalid *ebb.PolicyError
		if _, err := ebb.ParsePolicy(text); !errors.As(err, &invalid) || invalid.Key != key || err.Error() != "policy: "+invalid.Err.Error() {
			t.Errorf("%s gives %#v, want the key %q", text, err, key)
		}
	}
}
