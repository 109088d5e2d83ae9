package schedule

import "time"

// Slots turns a policy's wait into slotted time: after a failure in slot s, the
// next attempt is in slot s + Slots(wait, slot). It rounds up, and is at least 1.
func Slots(wait, slot time.Duration) int64 {
	if wait <= slot {
		return 1
	}
	return int64((wait-1)/slot) + 1
}
