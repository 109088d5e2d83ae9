package scenario

import (
	"fmt"
	"math"
	"testing"

	"github.com/ebbretry/ebb/sim/service"
)

func TestAFewLuckyRunsDoNotOutvoteThoseInDoubt(t *testing.T) {
	lucky, inDoubt := service.Verdict{Recovered: 1}, service.Verdict{Recovered: math.NaN(), Symptom: service.Failing}
	for want, verdicts := range map[string][]service.Verdict{"[1 0 0]": {lucky, inDoubt, inDoubt}, "[1 1 NaN]": {lucky, lucky, inDoubt}} {
		var runs []service.Result
		for _, v := range verdicts {
			runs = append(runs, service.Result{Recovered: v.Recovered, Clients: []service.ClientResult{{Verdict: v}}})
		}
		SettleDoubts(runs)
		if got := fmt.Sprint([]float64{runs[0].Recovered, runs[1].Recovered, runs[2].Recovered}); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
