package flow

import "time"

const (
	// ShortSpan is the span under which a record is taken for a moment. It is half the
	// shortest active timeout.
	ShortSpan = 500 * time.Millisecond
	// LongestTimeout is above any active timeout. A record that spans more tells of a
	// whole connection, or comes from a wrong clock.
	LongestTimeout = 65 * time.Minute
)

// A Record is a flow as an exporter tells of it. Only its traffic is known, and
// nothing of TCP.
type Record struct {
	Delta

	// Its traffic passed within Duration, which ended Age before it Arrived. Those two are
	// 0 if the exporter does not say. Arrived is in Unix nanoseconds.
	Arrived       int64
	Age, Duration time.Duration
	// Stamp is its end on the exporter's own clock, in milliseconds that wrap, or 0. Two
	// stamps tell how far apart two records are, however long each took to come.
	Stamp uint32
	// Continues says that the exporter gave the start of the whole flow, and that Duration
	// has been cut down to the time since the flow's last record.
	Continues bool
	// Running says that the exporter counts from the start of the flow, so a span of days is no wrong clock.
	Running bool

	// Origin stands for the exporter's meter, and Reversed says that the record's source
	// is the Server. With the ends and the protocol, they tell one flow's records from another's.
	Origin   uint64
	Reversed bool

	// Sampled says that its counts are scaled up, and LacksPackets that it counted bytes alone.
	Sampled, LacksPackets bool
	// Late says that it arrived in a second that has been closed.
	Late bool
}

// Start is when its first packet passed, on the clock of Arrived.
func (r *Record) Start() int64 { return r.End() - int64(r.Duration) }

// End is when its last packet passed.
func (r *Record) End() int64 { return r.Arrived - int64(r.Age) }

// Overlong reports whether a record spans more than a window. Routers overshoot
// their timeouts by milliseconds, which does not count.
func Overlong(span, window time.Duration) bool { return span.Truncate(time.Second) > window }
