package study

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb/sim/channel"
)

// channelSettings is the flags of Channel. resolve completes its Config.
type channelSettings struct {
	channel.Config
	protocol, phy           string
	sweep, saturated, burst bool
}

func bindChannel(flags *pflag.FlagSet) *channelSettings {
	s := &channelSettings{Config: channel.Config{Stations: 20, Load: 0.3}, protocol: "backoff", phy: "802.11a"}
	choiceFlag(flags, &s.protocol, "protocol", []string{"pure", "slotted", "backoff", "ethernet", "wifi"}, "how stations share the channel")
	countFlag(flags, &s.Stations, "stations", 1, channel.MaxStations, "stations on the channel")
	numberFlag(flags, &s.Load, "load", 0, channel.MaxLoad, "frames that all stations offer in a frame time")
	countFlag(flags, &s.Slots, "slots", 1, channel.MaxSlots, "the length of a run (default 200000; for ethernet and wifi, about 50000 frames long)")
	flags.BoolVar(&s.sweep, "sweep", false, "run at many loads or, with --saturated or --burst, at many numbers of stations")
	flags.BoolVar(&s.saturated, "saturated", false, "every station always has a frame")
	flags.BoolVar(&s.burst, "burst", false, "every station starts with one frame; run until all are gone")
	numberFlag(flags, &s.Link.Bitrate, "bitrate", 1, 100, "ethernet and wifi: Mbit/s (default 10 and 54)")
	countFlag(flags, &s.Link.Payload, "payload", 1, channel.MaxPayload, "ethernet and wifi: the frame size, in bytes of payload (default 1500; 1023 for bianchi)")
	timeFlag(flags, &s.Link.Propagation, "propagation", 0, time.Millisecond, "ethernet: the delay from one station to another (default 100 bit times: 10us at 10 Mbit/s)")
	choiceFlag(flags, &s.phy, "phy", []string{"802.11a", "bianchi"}, "wifi: whose timing and windows")
	timeFlag(flags, &s.SlotTime, "slot-time", time.Nanosecond, channel.MaxSlotTime, "how much of a policy's time makes one slot (default 51.2us; 9us for wifi)")
	flags.Lookup("propagation").DefValue, flags.Lookup("slot-time").DefValue = "", "" // the usage gives them
	return s
}

// resolve refuses flags that do not go together, and fills in the defaults that depend on the protocol.
func (s *channelSettings) resolve(j *Job) error {
	s.Protocol, s.Traffic, s.Link.FHSS = channel.Protocol(s.protocol), channel.Steady, s.phy == "bianchi"
	switch {
	case s.saturated && s.burst:
		return errors.New("--saturated and --burst are two kinds of traffic; choose one")
	case s.saturated:
		s.Traffic = channel.Saturated
	case s.burst:
		s.Traffic = channel.Burst
	}
	if err := s.refuseUnused(j); err != nil {
		return err
	}

	bitrate, payload := 10.0, 1500
	if s.Link.FHSS {
		bitrate, payload = 1, 1023
	} else if s.Protocol == channel.WiFi {
		bitrate = 54
	}
	s.Link.Bitrate, s.Link.Payload, s.SlotTime = cmp.Or(s.Link.Bitrate, bitrate), cmp.Or(s.Link.Payload, payload), s.PolicySlot()
	if !j.Flags.Changed("propagation") {
		s.Link.Propagation = s.Link.BitTimes(100)
	}
	if s.Slots == 0 {
		s.Slots = s.usualSlots()
	}
	return nil
}

// usualSlots is a round number that has room for 50,000 frames on a link.
func (s *channelSettings) usualSlots() int {
	if !s.Protocol.SensesCarrier() {
		return 200_000
	}
	slots := 100_000 * int(math.Ceil(s.FrameSlots()/2))
	if s.Traffic != channel.Steady {
		return slots
	}
	// Load counts payload, so tiny frames arrive far faster than they can leave.
	return min(slots, 10_000*int(math.Ceil(20*s.FrameSlots()*s.Limit())))
}

func (s *channelSettings) refuseUnused(j *Job) error {
	protocol, steady := "to --protocol "+s.protocol, s.Traffic == channel.Steady
	for _, rule := range []struct {
		holds bool
		why   string
		flags []string
	}{
		{!s.Protocol.TakesPolicy(), protocol + ", whose stations hold no frames and remember no collisions", []string{"policy", "slot-time"}},
		{!s.Protocol.TakesPolicy() && !steady, protocol + ", whose stations hold no frames", []string{"saturated", "burst"}},
		{!s.Protocol.SensesCarrier(), protocol + ", only to ethernet and wifi", []string{"bitrate", "payload"}},
		{s.Protocol != channel.Ethernet, protocol + ", only to ethernet", []string{"propagation"}},
		{s.Protocol != channel.WiFi, protocol + ", only to wifi", []string{"phy"}},
		{s.saturated, "with --saturated, where every station always has a frame", []string{"load"}},
		{s.burst, "with --burst, where each station has one frame and the run lasts until all are gone", []string{"load", "slots"}},
		{s.sweep && steady, "with --sweep, which chooses the loads", []string{"load"}},
		{s.sweep && !steady, "with --sweep and --saturated or --burst, where the sweep chooses the numbers of stations", []string{"stations"}},
	} {
		if !rule.holds {
			continue
		}
		if err := j.without(rule.why, rule.flags...); err != nil {
			return err
		}
	}
	return nil
}

// policies for wifi have no limit on attempts unless one is asked for, as in the models that they are compared with.
func (s *channelSettings) policies(j *Job) []namedPolicy {
	switch {
	case !s.Protocol.TakesPolicy():
		return []namedPolicy{{Name: s.protocol}}
	case s.Protocol != channel.WiFi:
		return j.policiesOr("ethernet")
	case s.Link.FHSS:
		return j.policiesOr("bianchi: wifi base=288us cap=2.304ms attempts=unlimited") // 32 to 256 slots
	}
	return j.policiesOr("wifi: wifi attempts=unlimited")
}
