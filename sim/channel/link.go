package channel

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Link is the physical layer under Ethernet or WiFi.
type Link struct {
	// Bitrate is in Mbit/s: from 1 to 100 for Ethernet, one of 802.11a's rates for
	// WiFi, or 1 for FHSS.
	Bitrate float64
	// Payload is the useful bytes in a frame.
	Payload int
	// Propagation is Ethernet's delay from any station to any other, as through a
	// hub. It is at most half a slot, or a collision could go unnoticed.
	Propagation time.Duration
	// FHSS gives WiFi the timing of Bianchi's paper, in place of 802.11a's.
	FHSS bool
}

// IEEE 802.3 at up to 100 Mbit/s, in bits.
const (
	ethernetSlot     = 512
	ethernetGap      = 96
	ethernetJam      = 32
	ethernetPreamble = 64
	ethernetHeaders  = 18 * 8
	ethernetPadded   = 46 * 8 // the shortest payload on the wire

	ticksPerBit = 100
)

const (
	maxEthernetPayload = 1500
	// MaxPayload is WiFi's limit. Ethernet's is 1500 bytes.
	MaxPayload = 2304
)

var ofdmRates = []float64{6, 9, 12, 18, 24, 36, 48, 54}

// BitTimes is how long so many bits take on the link.
func (l Link) BitTimes(bits int) time.Duration {
	return time.Duration(math.Round(float64(bits) * 1000 / l.Bitrate))
}

func (l Link) validate(p Protocol) error {
	switch {
	case p == Ethernet && !(l.Bitrate >= 1 && l.Bitrate <= 100):
		return fmt.Errorf("the bit rate is %v Mbit/s, and Ethernet's 512-bit slot holds from 1 to 100", l.Bitrate)
	case p == Ethernet && (l.Payload < 1 || l.Payload > maxEthernetPayload):
		return fmt.Errorf("the payload is %d bytes, and Ethernet carries from 1 to %d", l.Payload, maxEthernetPayload)
	case p == Ethernet && (l.Propagation < 0 || l.Propagation > l.BitTimes(ethernetSlot/2)):
		return fmt.Errorf("the propagation delay is %v, and at %v Mbit/s it must be from 0 to half a slot, %v, "+
			"or a collision could go unnoticed",
			l.Propagation, l.Bitrate, l.BitTimes(ethernetSlot/2))
	case p == WiFi && l.FHSS && l.Bitrate != 1:
		return fmt.Errorf("the bit rate is %v Mbit/s, and Bianchi's FHSS link has only 1", l.Bitrate)
	case p == WiFi && !l.FHSS && !slices.Contains(ofdmRates, l.Bitrate):
		return fmt.Errorf("the bit rate is %v Mbit/s, and 802.11a has 6, 9, 12, 18, 24, 36, 48 and 54", l.Bitrate)
	case p == WiFi && (l.Payload < 1 || l.Payload > MaxPayload):
		return fmt.Errorf("the payload is %d bytes, and Wi-Fi carries from 1 to %d", l.Payload, MaxPayload)
	}
	return nil
}

// timing is a protocol's lengths in whole ticks, so that no rounding decides a collision.
type timing struct {
	slot        int64
	payload     float64 // the useful part of a success
	success     int64   // a good frame, with its headers and the gap or acknowledgement after it
	collision   int64   // WiFi's; Ethernet's depend on when each sender started
	propagation int64
	realSlot    time.Duration // zero without a link
}

func (c Config) timing() timing {
	switch c.Protocol {
	case Ethernet:
		return c.Link.ethernetTiming()
	case WiFi:
		return c.Link.wifiTiming()
	case Pure:
		const fine = 1 << 24 // shortens the vulnerable window by one part in 2²⁵
		return timing{slot: fine, payload: fine, success: fine}
	}
	return timing{slot: 1, payload: 1, success: 1}
}

func (l Link) ethernetTiming() timing {
	bits := ethernetPreamble + ethernetHeaders + max(8*l.Payload, ethernetPadded) + ethernetGap
	return timing{
		slot:        ethernetSlot * ticksPerBit,
		payload:     float64(8 * l.Payload * ticksPerBit),
		success:     int64(bits * ticksPerBit),
		propagation: int64(math.Round(float64(l.Propagation) * l.Bitrate / 1000 * ticksPerBit)),
		realSlot:    l.BitTimes(ethernetSlot),
	}
}

// wifiTiming returns WiFi's lengths, in ticks of a nanosecond. A collision is followed by DIFS, not EIFS.
func (l Link) wifiTiming() timing {
	// 802.11a as ns-3's wifi-bianchi example has it, in µs: 28 bytes of MAC header,
	// 6 of upper layers, and a 14-byte ACK at the highest mandatory rate that is no faster.
	slot, sifs, difs, propagation := 9, 16, 34, 0
	ackRate := 6.0
	for ackRate < 24 && 2*ackRate <= l.Bitrate {
		ackRate *= 2
	}
	data, ack := ofdmAirtime(l.Payload+28+6, l.Bitrate), ofdmAirtime(14, ackRate)
	if l.FHSS {
		const phyHeader, macHeader, ackBits = 128, 272, 112 // a bit takes a microsecond
		slot, sifs, difs, propagation = 50, 28, 128, 1
		data, ack = phyHeader+macHeader+8*l.Payload, phyHeader+ackBits
	}
	return timing{
		slot:      int64(slot) * 1000,
		payload:   float64(8*l.Payload) * 1000 / l.Bitrate,
		success:   int64(data+sifs+ack+difs+2*propagation) * 1000,
		collision: int64(data+difs+propagation) * 1000,
		realSlot:  time.Duration(slot) * time.Microsecond,
	}
}

// ofdmAirtime is the microseconds that so many bytes take: a preamble, and then symbols that also carry 22 service
// and tail bits.
func ofdmAirtime(bytes int, rate float64) int {
	return 20 + 4*int(math.Ceil(float64(22+8*bytes)/(4*rate)))
}

// Limit is the throughput of good frames sent back to back, which no run can pass.
func (c Config) Limit() float64 {
	t := c.timing()
	return t.payload / float64(t.success)
}

// FrameSlots is the slots that a good frame takes, with its headers and gaps.
func (c Config) FrameSlots() float64 {
	t := c.timing()
	return float64(t.success) / float64(t.slot)
}

// LinkSlot is how long a slot lasts on the Link, or zero for a protocol without one.
func (c Config) LinkSlot() time.Duration { return c.timing().realSlot }
