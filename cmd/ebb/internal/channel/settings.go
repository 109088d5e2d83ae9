package channel

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	model "github.com/ebbretry/ebb/sim/channel"
)

// simulation holds a job's settings. Its Config has no policy, and is complete only after resolve.
type simulation struct {
	model.Config
	protocol, phy           string
	sweep, saturated, burst bool
}

func (s *simulation) Options() []*study.Option {
	protocols := []string{"pure", "slotted", "backoff", "ethernet", "wifi"}
	return []*study.Option{
		study.ChoiceOption(&s.protocol, "protocol", protocols, "how stations share the channel"),
		study.CountOption(&s.Stations, "stations", 1, model.MaxStations, "stations on the channel"),
		study.NumberOption(&s.Load, "load", 0, model.MaxLoad, "frames that all stations offer in a frame time"),
		study.CountOption(&s.Slots, "slots", 1, model.MaxSlots,
			"the length of a run (default 200000; for ethernet and wifi, about 50000 frames long)",
		).WithVaryingDefault(),
		study.SwitchOption(&s.sweep, "sweep",
			"run at many loads or, with --saturated or --burst, at many numbers of stations"),
		study.SwitchOption(&s.saturated, "saturated", "every station always has a frame"),
		study.SwitchOption(&s.burst, "burst", "every station starts with one frame; run until all are gone"),
		study.NumberOption(&s.Link.Bitrate, "bitrate", 1, 100,
			"ethernet and wifi: Mbit/s (default 10 and 54)",
		).WithVaryingDefault(),
		study.CountOption(&s.Link.Payload, "payload", 1, model.MaxPayload,
			"ethernet and wifi: the frame size, in bytes of payload (default 1500; 1023 for bianchi)",
		).WithVaryingDefault(),
		study.TimeOption(&s.Link.Propagation, "propagation", 0, time.Millisecond,
			"ethernet: the delay from one station to another (default 100 bit times: 10us at 10 Mbit/s)",
		).WithVaryingDefault(),
		study.ChoiceOption(&s.phy, "phy", []string{"802.11a", "bianchi"}, "wifi: whose timing and windows"),
		study.TimeOption(&s.SlotTime, "slot-time", time.Nanosecond, model.MaxSlotTime,
			"how much of a policy's time makes one slot (default 51.2us; 9us for wifi)",
		).WithVaryingDefault(),
	}
}

// resolve refuses settings that do not go together, and fills in the defaults that depend on the protocol.
func (s *simulation) resolve(j *study.Job) error {
	s.Protocol = model.Protocol(s.protocol)
	s.Link.FHSS = s.phy == "bianchi"
	switch {
	case s.saturated && s.burst:
		return fmt.Errorf("%s and %s are two kinds of traffic; choose one", j.Flag("saturated"), j.Flag("burst"))
	case s.saturated:
		s.Traffic = model.Saturated
	case s.burst:
		s.Traffic = model.Burst
	default:
		s.Traffic = model.Steady
	}
	if err := s.refuseUnused(j); err != nil {
		return err
	}

	bitrate, payload := 10.0, 1500
	if s.Link.FHSS {
		bitrate, payload = 1, 1023
	} else if s.Protocol == model.WiFi {
		bitrate = 54
	}
	s.SlotTime = s.PolicySlot()
	s.Link.Bitrate = cmp.Or(s.Link.Bitrate, bitrate)
	s.Link.Payload = cmp.Or(s.Link.Payload, payload)
	if !j.Given("propagation") {
		s.Link.Propagation = s.Link.BitTimes(100)
	}
	s.Slots = cmp.Or(s.Slots, s.usualSlots())
	return nil
}

// usualSlots is the length of a run. On a link, it is a round number that has room for 50,000 frames.
func (s *simulation) usualSlots() int {
	if !s.Protocol.SensesCarrier() {
		return 200_000
	}
	slots := 100_000 * int(math.Ceil(s.FrameSlots()/2))
	if s.Traffic != model.Steady {
		return slots
	}
	// Load counts payload, so tiny frames arrive far faster than they can leave.
	return min(slots, 10_000*int(math.Ceil(20*s.FrameSlots()*s.Limit())))
}

// refuseUnused is an error if the user set an option that the protocol or the traffic has no use for.
func (s *simulation) refuseUnused(j *study.Job) error {
	var err error
	refuseIf := func(holds bool, reason string, options ...string) {
		if holds && err == nil {
			err = j.RefuseUnused(reason, options...)
		}
	}
	aloha, steady := !s.Protocol.TakesPolicy(), s.Traffic == model.Steady
	protocol := "to " + j.Flag("protocol") + " " + s.protocol
	refuseIf(aloha, protocol+", whose stations hold no frames and remember no collisions", "policy", "slot-time")
	refuseIf(aloha && !steady, protocol+", whose stations hold no frames", "saturated", "burst")
	refuseIf(!s.Protocol.SensesCarrier(), protocol+", only to ethernet and wifi", "bitrate", "payload")
	refuseIf(s.Protocol != model.Ethernet, protocol+", only to ethernet", "propagation")
	refuseIf(s.Protocol != model.WiFi, protocol+", only to wifi", "phy")

	with := func(option string) string { return "with " + j.Flag(option) }
	refuseIf(s.saturated, with("saturated")+", where every station always has a frame", "load")
	refuseIf(s.burst, with("burst")+", where each station has one frame and the run lasts until all are gone",
		"load", "slots")
	refuseIf(s.sweep && steady, with("sweep")+", which chooses the loads", "load")
	refuseIf(s.sweep && !steady, with("sweep")+" and "+j.AnyOfFlags("saturated", "burst")+
		", where the sweep chooses the numbers of stations", "stations")
	return err
}

// policies returns the user's, or the protocol's own. Those for Wi-Fi have
// no limit on attempts, as in the models that they are compared with.
func (s *simulation) policies(j *study.Job) []study.Policy {
	switch {
	case !s.Protocol.TakesPolicy():
		return []study.Policy{{Name: s.protocol}}
	case s.Protocol != model.WiFi:
		return j.PoliciesOr("ethernet")
	case s.Link.FHSS:
		return j.PoliciesOr("bianchi: wifi base=288us cap=2.304ms attempts=unlimited") // 32 to 256 slots
	}
	return j.PoliciesOr("wifi: wifi attempts=unlimited")
}
