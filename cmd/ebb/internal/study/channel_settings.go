package study

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/ebbretry/ebb/sim/channel"
)

func channelOptions(s *Settings) []*Option {
	return []*Option{
		choiceOption(&s.Protocol, "protocol", []string{"pure", "slotted", "backoff", "ethernet", "wifi"}, "how stations share the channel"),
		countOption(&s.Stations, "stations", 1, channel.MaxStations, "stations on the channel"),
		numberOption(&s.Load, "load", 0, channel.MaxLoad, "frames that all stations offer in a frame time"),
		countOption(&s.Slots, "slots", 1, channel.MaxSlots, "the length of a run (default 200000; for ethernet and wifi, about 50000 frames long)"),
		switchOption(&s.Sweep, "sweep", "run at many loads or, with --saturated or --burst, at many numbers of stations"),
		switchOption(&s.Saturated, "saturated", "every station always has a frame"),
		switchOption(&s.Burst, "burst", "every station starts with one frame; run until all are gone"),
		numberOption(&s.Bitrate, "bitrate", 1, 100, "ethernet and wifi: Mbit/s (default 10 and 54)"),
		countOption(&s.Payload, "payload", 1, channel.MaxPayload, "ethernet and wifi: the frame size, in bytes of payload (default 1500; 1023 for bianchi)"),
		timeOption(&s.Propagation, "propagation", 0, time.Millisecond, "ethernet: the delay from one station to another (default 100 bit times: 10us at 10 Mbit/s)"),
		choiceOption(&s.PHY, "phy", []string{"802.11a", "bianchi"}, "wifi: whose timing and windows"),
		timeOption(&s.SlotTime, "slot-time", time.Nanosecond, channel.MaxSlotTime, "how much of a policy's time makes one slot (default 51.2us; 9us for wifi)"),
	}
}

// channelSettings is a job of Channel, with every default filled in.
type channelSettings struct {
	channel.Config
	sweep bool
}

// resolveChannel refuses settings that do not go together, and gives the job the defaults that depend on the protocol.
func resolveChannel(j *Job) (*channelSettings, error) {
	s := &channelSettings{sweep: j.Sweep, Config: channel.Config{
		Protocol: channel.Protocol(j.Protocol), Traffic: channel.Steady, Stations: j.Stations, Load: j.Load, SlotTime: j.SlotTime,
		Link: channel.Link{FHSS: j.PHY == "bianchi"},
	}}
	switch {
	case j.Saturated && j.Burst:
		return nil, errors.New("--saturated and --burst are two kinds of traffic; choose one")
	case j.Saturated:
		s.Traffic = channel.Saturated
	case j.Burst:
		s.Traffic = channel.Burst
	}
	if err := s.refuseUnused(j); err != nil {
		return nil, err
	}

	bitrate, payload := 10.0, 1500
	if s.Link.FHSS {
		bitrate, payload = 1, 1023
	} else if s.Protocol == channel.WiFi {
		bitrate = 54
	}
	j.Bitrate, j.Payload, j.SlotTime = cmp.Or(j.Bitrate, bitrate), cmp.Or(j.Payload, payload), s.PolicySlot()
	s.Link.Bitrate, s.Link.Payload, s.SlotTime = j.Bitrate, j.Payload, j.SlotTime
	if !j.given("propagation") {
		j.Propagation = s.Link.BitTimes(100)
	}
	s.Link.Propagation = j.Propagation
	j.Slots = cmp.Or(j.Slots, s.usualSlots())
	s.Slots = j.Slots
	return s, nil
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
	protocol, steady := "to --protocol "+j.Protocol, s.Traffic == channel.Steady
	for _, rule := range []struct {
		holds   bool
		why     string
		options []string
	}{
		{!s.Protocol.TakesPolicy(), protocol + ", whose stations hold no frames and remember no collisions", []string{"policy", "slot-time"}},
		{!s.Protocol.TakesPolicy() && !steady, protocol + ", whose stations hold no frames", []string{"saturated", "burst"}},
		{!s.Protocol.SensesCarrier(), protocol + ", only to ethernet and wifi", []string{"bitrate", "payload"}},
		{s.Protocol != channel.Ethernet, protocol + ", only to ethernet", []string{"propagation"}},
		{s.Protocol != channel.WiFi, protocol + ", only to wifi", []string{"phy"}},
		{j.Saturated, "with --saturated, where every station always has a frame", []string{"load"}},
		{j.Burst, "with --burst, where each station has one frame and the run lasts until all are gone", []string{"load", "slots"}},
		{s.sweep && steady, "with --sweep, which chooses the loads", []string{"load"}},
		{s.sweep && !steady, "with --sweep and --saturated or --burst, where the sweep chooses the numbers of stations", []string{"stations"}},
	} {
		if !rule.holds {
			continue
		}
		if err := j.without(rule.why, rule.options...); err != nil {
			return err
		}
	}
	return nil
}

// policies for wifi have no limit on attempts unless one is asked for, as in the models that they are compared with.
func (s *channelSettings) policies(j *Job) []namedPolicy {
	switch {
	case !s.Protocol.TakesPolicy():
		return []namedPolicy{{Name: j.Protocol}}
	case s.Protocol != channel.WiFi:
		return j.policiesOr("ethernet")
	case s.Link.FHSS:
		return j.policiesOr("bianchi: wifi base=288us cap=2.304ms attempts=unlimited") // 32 to 256 slots
	}
	return j.policiesOr("wifi: wifi attempts=unlimited")
}
