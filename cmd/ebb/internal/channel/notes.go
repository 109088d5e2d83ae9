package channel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	model "github.com/ebbretry/ebb/sim/channel"
)

// notes returns the report's paragraphs: what happened, why, the theory, cautions, and what the columns mean.
func (s *simulation) notes(j *study.Job, cases []runCase, rows []report.Result) []string {
	var stories, causes, cautions []string
	points := len(s.points())
	for first := 0; first < len(cases); first += points {
		last := first + points - 1
		stories = append(stories, s.story(cases[first:last+1], rows[first:last+1]))
		causes = append(causes, s.cause(cases[last], rows[last]))
		cautions = append(cautions, cases[first].cautions()...)
	}
	notes := slices.Concat(
		[]string{strings.Join(stories, " ")},
		causes,
		[]string{s.theory()},
		cautions,
		[]string{s.legend() + j.RunsNote()},
	)
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

// story says what happened at the points of one policy, from the figures alone.
func (s *simulation) story(cases []runCase, rows []report.Result) string {
	text := s.mainFinding(cases, rows)
	if dropped := rows[len(rows)-1].Figure("drop_share").Mean; dropped >= 0.001 {
		where := ""
		if s.sweep {
			where = " at the last point"
		}
		text += fmt.Sprintf(" It dropped %.1f%% of its frames%s.", 100*dropped, where)
	}
	// A prediction is worth checking, but Ethernet's theory is only a yardstick.
	if s.Protocol == model.Ethernet || !rows[0].Figure("theory").Exists() {
		return text
	}
	var widest float64
	for _, row := range rows {
		if gap := math.Abs(row.Figure("throughput").Mean - row.Figure("theory").Mean); gap > widest {
			widest = gap
		}
	}
	if widest < 0.01 {
		return text + fmt.Sprintf(" It is within %.4f of the theory.", math.Ceil(widest*1e4)/1e4)
	}
	return text + fmt.Sprintf(" It is up to %.4f from the theory: the run is too short, "+
		"or the theory does not hold here.", widest)
}

func (s *simulation) mainFinding(cases []runCase, rows []report.Result) string {
	figure := func(i int, key string) float64 { return rows[i].Figure(key).Mean }
	name, last := rows[0].Name, len(rows)-1
	switch {
	case s.burst && s.sweep:
		return fmt.Sprintf("Under %q a frame took %.1f attempts among %d stations, and %.1f among %d.",
			name, figure(0, "attempts"), cases[0].Stations, figure(last, "attempts"), cases[last].Stations)
	case s.burst:
		return fmt.Sprintf("Under %q the burst was gone in %.0f slots, at %.1f attempts a frame.",
			name, figure(0, "drain_slots"), figure(0, "attempts"))
	case s.sweep:
		best := 0
		for i := range rows {
			if figure(i, "throughput") > figure(best, "throughput") {
				best = i
			}
		}
		at := "at load " + units.FormatNumber(cases[best].Load)
		if s.saturated {
			at = "with " + report.Plural(cases[best].Stations, "station")
		}
		return fmt.Sprintf("%q was highest %s, where it carried %.4f.", name, at, figure(best, "throughput"))
	case s.saturated:
		return fmt.Sprintf("%q carried %.4f, where the channel's limit is %.4f.",
			name, figure(0, "throughput"), s.Limit())
	}
	return fmt.Sprintf("%q carried %.4f, at an offered load of %s.",
		name, figure(0, "throughput"), units.FormatNumber(s.Load))
}

// cause says why a policy did badly, if its windows and the figures agree on a reason. Otherwise it is empty.
func (s *simulation) cause(c runCase, row report.Result) string {
	if !c.Protocol.TakesPolicy() || c.Stations == 1 {
		return ""
	}
	figure := func(key string) float64 { return row.Figure(key).Mean }
	windows := c.Windows()
	collided := figure("collisions") > 0
	crowded := figure("drop_share") >= 0.01 && figure("attempts") > 4 || figure("collisions") > 0.9
	// Stations that won at random would score about 0.84, and a streak of 30 would be out of reach.
	captured := !s.sweep && figure("fairness_short") < 0.7 && figure("longest_streak") >= 30
	switch {
	case !windows.Retries || !collided:
		return ""
	case !windows.Random:
		return fmt.Sprintf("Under %q stations retry in step: those that collide wait equally long, and collide "+
			"again. Only randomness parts them.", row.Name)
	case windows.Widest == windows.First && crowded:
		return fmt.Sprintf("Under %q the window stays at %s, which is too few for the stations that contend, so "+
			"retries keep colliding. A window that grows would spread them out.",
			row.Name, report.Plural(int(windows.First), "slot"))
	case windows.Widest > windows.First && captured:
		return fmt.Sprintf("Under %q one station sent %.0f frames in a row. That is the capture effect: a winner "+
			"starts again from the smallest window, while the losers' windows grow.",
			row.Name, figure("longest_streak"))
	}
	return ""
}

// theory describes what is known of the protocol under this traffic. It is empty if nothing is.
func (s *simulation) theory() string {
	switch {
	case s.Protocol == model.Pure:
		return "Theory (Abramson): a frame survives if no other starts within one frame time of it, so " +
			"S = G·e^(−2G), which peaks at 1/(2e) = 0.1839 at G = 0.5. The number of stations plays no part."
	case s.Protocol == model.Slotted:
		return fmt.Sprintf("Theory (Roberts): a slot succeeds if exactly one of N stations sends, so "+
			"S = G·(1 − G/N)^(N−1), which for N = %d peaks at %.4f at G = 1. For large N it tends to "+
			"G·e^(−G), and the peak to 1/e = 0.3679.", s.Stations, model.FiniteALOHA(1, s.Stations))
	case s.burst:
		return "Theory: n stations keep colliding until their window nears n slots, which a doubling window reaches " +
			"in about log₂ n attempts. Past the policy's cap it grows no further."
	case s.saturated && s.Protocol == model.Ethernet:
		return "The ideal is Metcalfe and Boggs's controller, which knows that there are N stations and has each " +
			"send in a slot with probability 1/N. It is a yardstick, not a prediction or a bound: real backoff can " +
			"beat it, because one station captures the channel and a collision can be shorter than a slot."
	case s.saturated && s.Protocol == model.WiFi:
		return "The theory is Bianchi's fixed point for the policy's windows, corrected as in ns-3 for counters " +
			"that freeze while the channel is busy. The formula of 2000 counts a busy period as a slot. Both need " +
			"full jitter and no guard, and assume that stations collide independently."
	case s.saturated:
		return ""
	case s.Protocol == model.Backoff:
		return "Backoff is a different model from ALOHA, and its curve answers a different question. ALOHA's load " +
			"counts every transmission, repeats included, and its stations remember nothing. Here the load counts " +
			"new frames only: the policy adds the repeats, and a station that still holds a frame turns a new one " +
			"away. No formula gives this curve."
	}
	return fmt.Sprintf("This is a different model from ALOHA, whose load counts every transmission and whose "+
		"stations do not listen first. Here the load counts the payload of new frames, which queue at their "+
		"stations. Headers and gaps hold throughput to %.4f at most.", s.Limit())
}

// cautions point out a policy that does not mean here what its author may think.
func (c runCase) cautions() []string {
	if !c.Protocol.TakesPolicy() {
		return nil
	}
	var cautions []string
	if window := c.Windows().First; window > 1024 {
		preset := "ethernet"
		if c.Protocol == model.WiFi {
			preset = "wifi"
		}
		cautions = append(cautions, fmt.Sprintf("The first window of %q is %d slots, because %s of a policy's time "+
			"makes one slot. To change that, start the policy with %q, or lower its base.",
			c.row.Name, window, units.FormatDuration(c.PolicySlot()), preset))
	}
	if c.Policy.Timeout != 0 {
		cautions = append(cautions, fmt.Sprintf("The timeout of %q has no effect here, because a sender always "+
			"learns of its collision.", c.row.Name))
	}
	return cautions
}

// legend says what the columns of the table mean.
func (s *simulation) legend() string {
	text := "Throughput, collisions and idle are shares of the time. "
	if s.Protocol.SensesCarrier() {
		text = "Throughput (payload), overhead, collisions and idle are shares of the time. "
	}
	if !s.Protocol.TakesPolicy() {
		return text
	}
	if !s.sweep {
		text += "Delay runs from when a station takes up a frame until it is delivered. "
	}
	if s.showsFairness() {
		text += fmt.Sprintf("Fairness is Jain's index, 1 if all stations deliver alike; the short term is %d frames "+
			"a station. ", model.FairnessWindow)
	}
	return text
}
