package flow

import (
	"net/netip"
	"time"
)

// A Session is the whole life of one TCP session.
type Session struct {
	Begin, End     int64 // of its first and last packets
	Client, Server netip.AddrPort
	SYNSeen        bool
	UnderWay       bool // it had a segment besides SYNs and resets
	Closing        Closing
	Up, Down       Counts // here bytes are TCP payload, resent bytes included
	Sent, Resent   uint64 // as in Delta

	RTT    time.Duration
	HasRTT bool

	FINNoACK bool
	// HasFINNoACK is false if a side was never seen, or if the session left
	// the table while its client still had time to answer.
	HasFINNoACK bool
}

// A Closing is the first two distinct steps of a session's end, in their order.
type Closing [2]Step

// A Step is one event in a session's end. The zero Step is none.
type Step uint8

// The steps. Timeout also stands for a session that was evicted or replaced.
const (
	ClientFIN Step = iota + 1
	ServerFIN
	ClientRST
	ServerRST
	Timeout
	Open // still alive when the input ended
)

func (s Step) String() string {
	return [...]string{"", "clt_fin", "srv_fin", "clt_rst", "srv_rst", "timeout", "open"}[s]
}

func (c Closing) String() string {
	if c[1] == 0 {
		return c[0].String()
	}
	return c[0].String() + "/" + c[1].String()
}

func (c *Closing) add(step Step) {
	switch {
	case c[0] == 0:
		c[0] = step
	case c[1] == 0 && c[0] != step:
		c[1] = step
	}
}

// session describes e, which is leaving the table for the given reason.
func (e *entry) session(reason Step) Session {
	t := &e.tcp
	s := Session{
		Begin: t.begin, End: t.end, SYNSeen: t.has(sawSYN), UnderWay: t.has(sawPlain), Closing: t.closing,
		Up: t.total[client], Down: t.total[server], Sent: t.sent, Resent: t.resent,
		RTT: t.rtt, HasRTT: t.has(timed),
		FINNoACK:    t.has(unanswered),
		HasFINNoACK: t.twoWay() && !t.has(awaitsACK|unjudged),
	}
	s.Client, s.Server = e.endpoints()
	if !t.has(reset) {
		s.Closing.add(reason)
	}
	return s
}
