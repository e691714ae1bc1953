package flow

import "time"

// A Record is a flow as an exporter tells of it. Only its traffic is known, and
// nothing of TCP.
type Record struct {
	Delta
	Duration time.Duration
	// Sampled says that its counts are scaled up, and LacksPackets that it counted bytes alone.
	Sampled, LacksPackets bool
	// Late says that it arrived in a second that has been closed.
	Late bool
}

// Overlong reports whether a record spans more than a window. Routers overshoot
// their timeouts by milliseconds, which does not count.
func Overlong(span, window time.Duration) bool { return span.Truncate(time.Second) > window }
