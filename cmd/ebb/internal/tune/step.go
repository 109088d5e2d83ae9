package tune

import (
	"cmp"
	"context"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
)

const (
	// The exposed calls get every move one at a time or, if they are many, in about mostGroups groups.
	mostGroups = 3
	// The best spreadMoves on every call at once are tried on each call alone.
	spreadMoves = 3
)

// step finds a candidate that does better than the best on the target, and over all the trials. It is nil if there is none.
func (s *search) step(ctx context.Context, target *trial) (*candidate, error) {
	helpful, err := s.screen(ctx, target)
	if err != nil {
		return nil, err
	}
	rivals := []*candidate{s.best}
	for i := 0; i < min(len(helpful), mostExamined) && len(rivals) <= mostCompared; i++ {
		c, err := s.admit(ctx, helpful[i], target)
		if err != nil {
			return nil, err
		}
		if c != nil && !slices.Contains(rivals, c) {
			rivals = append(rivals, c)
		}
	}
	if winner, err := s.cheapest(ctx, rivals, s.trials); winner != s.best {
		return winner, err
	}
	return nil, nil
}

// screen plays the target under each move, and returns the candidates that help it, best first.
// A move is made on every call at once, since one layer's retries can hide another's, and on each exposed call.
func (s *search) screen(ctx context.Context, target *trial) ([]*candidate, error) {
	var played []*candidate
	play := func(moves []move, groups ...[]string) error {
		from := len(played)
		for _, ids := range groups {
			for _, m := range moves {
				if c := s.moved(m, ids...); c != s.best && !slices.Contains(played, c) {
					played = append(played, c)
				}
			}
		}
		_, err := parallel.Map(ctx, len(played)-from, func(ctx context.Context, i int) (score, error) { return s.play(ctx, played[from+i], target) })
		return err
	}
	byCost := func(a, b *candidate) int {
		return cmp.Compare(a.scoreOn(target).sum()+changeCost*float64(a.changes), b.scoreOn(target).sum()+changeCost*float64(b.changes))
	}
	all, exposed := s.ids(everyCall), s.exposed(target)
	if err := play(moves, append(slices.Collect(slices.Chunk(exposed, max(1, len(exposed)/mostGroups))), all)...); err != nil {
		return nil, err
	}
	leading := slices.SortedStableFunc(slices.Values(moves), func(a, b move) int { return byCost(s.moved(a, all...), s.moved(b, all...)) })
	if err := play(leading[:spreadMoves], slices.Collect(slices.Chunk(all, 1))...); err != nil {
		return nil, err
	}
	played = slices.DeleteFunc(played, func(c *candidate) bool { return !s.helps(c, target) })
	slices.SortStableFunc(played, byCost)
	return played, nil
}

// helps asks more of a standard fault than a gain in success: those are there to be survived, not tuned for.
func (s *search) helps(c *candidate, t *trial) bool {
	now, was := c.scoreOn(t), s.best.scoreOn(t)
	// A smaller gain than this would only fit the policies to the scenario's details.
	gain := max(Worthwhile, min(10*Worthwhile, was.loss/10))
	return now.flaw < was.flaw || t.standard == nil && now.flaw == was.flaw && now.loss < was.loss-gain
}

// admit checks a helpful candidate against all the trials. If one objects, the calls that are
// exposed to it are left as they were, for as long as the rest still help. It is nil if that fails.
func (s *search) admit(ctx context.Context, c *candidate, target *trial) (*candidate, error) {
	for {
		if _, err := s.play(ctx, c, target); err != nil || !s.helps(c, target) {
			return nil, err
		}
		if target.standard == nil { // other seeds show a lucky run for what it is, and cost less than a drill
			if winner, err := s.cheapest(ctx, []*candidate{s.best, c}, s.own); winner != c {
				return nil, err
			}
		}
		objection, err := s.objection(ctx, c)
		if err != nil || objection == nil {
			return c, err
		}
		spared := s.vary(c, s.exposed(objection), func(i int) ebb.Policy { return s.best.policies[i] })
		if spared == c {
			return nil, nil
		}
		c = spared
	}
}
