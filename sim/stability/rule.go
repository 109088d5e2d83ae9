package stability

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

// Kind is the shape of a Rule.
type Kind string

// The kinds of rule, with the probability of sending in a slot after b collisions.
// Each sends a frame that has not yet collided at once.
const (
	Exponential Kind = "exponential" // 2^−b
	Polynomial  Kind = "polynomial"  // (b+1)^−Value
	Fixed       Kind = "fixed"       // Value; a station holds one frame, and no queue
)

func (k Kind) exists() bool { return k == Exponential || k == Polynomial || k == Fixed }

const maxPower = 100

// Rule is how likely a station is to send its oldest frame in a slot.
type Rule struct {
	Kind  Kind
	Value float64
}

// ParseRule reads exponential, polynomial:A or fixed:P.
func ParseRule(text string) (Rule, error) {
	name, value, hasValue := strings.Cut(text, ":")
	r := Rule{Kind: Kind(strings.ToLower(strings.TrimSpace(name)))}
	var err error
	switch {
	case !r.Kind.exists():
		return Rule{}, suggest.Unknown("rule", text, []string{"exponential", "polynomial:2", "fixed:0.1"})
	case r.Kind == Exponential && hasValue:
		err = errors.New("exponential takes no number: it halves the probability at each collision")
	case r.Kind == Polynomial && !hasValue:
		err = errors.New("polynomial needs its power, as in polynomial:2")
	case r.Kind == Fixed && !hasValue:
		err = errors.New("fixed needs its probability, as in fixed:0.1")
	case r.Kind == Polynomial:
		r.Value, err = units.Number(value)
	case r.Kind == Fixed:
		r.Value, err = units.Share(value)
	}
	if err != nil {
		return Rule{}, err
	}
	return r, r.validate()
}

func (r Rule) String() string {
	if r.Kind == Exponential {
		return string(r.Kind)
	}
	return string(r.Kind) + ":" + units.FormatNumber(r.Value)
}

func (r Rule) validate() error {
	switch {
	case r.Kind == Polynomial && !(r.Value > 0 && r.Value <= maxPower):
		return fmt.Errorf("the power is %v, and must be above 0 and at most %d", r.Value, maxPower)
	case r.Kind == Fixed && !(r.Value > 0 && r.Value < 1):
		return fmt.Errorf("the probability is %v, and must be above 0 and below 1; "+
			"at either end, frames that collide never leave", r.Value)
	case !r.Kind.exists():
		return fmt.Errorf("rule %q does not exist", r.Kind)
	}
	return nil
}

func (r Rule) probability(collisions int) float64 {
	switch {
	case collisions == 0:
		return 1
	case r.Kind == Exponential:
		return math.Ldexp(1, -collisions)
	case r.Kind == Polynomial:
		return math.Pow(float64(collisions+1), -r.Value)
	}
	return r.Value
}

// attemptsIn is about how often a station sends in so many slots, if it always collides.
func (r Rule) attemptsIn(slots float64) float64 {
	switch r.Kind {
	case Exponential:
		return 1 + math.Log2(slots)
	case Polynomial:
		return math.Pow((r.Value+1)*slots, 1/(r.Value+1))
	}
	return r.Value * slots
}
