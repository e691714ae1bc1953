// Package congestion judges a site by three signs, each against the site's own
// calm: handshake RTT, FIN-No-ACK and retransmissions.
//
// It owns the site's baselines, and sees nothing but the deltas of flows. A Detector is a
// plain value, with no goroutine, clock, socket or lock. Times are Unix nanoseconds,
// given by the caller.
package congestion

import "github.com/treeline-net/treeline/aggregate"

// A State is the verdict on a site.
type State uint8

// The states.
const (
	NoData    State = iota // the window holds too little to judge by
	Learning               // the signs that it does hold have no baseline yet
	Normal                 // no sign is raised
	Warning                // one is
	Congested              // two are, or one by several times
)

func (s State) String() string {
	return [...]string{"no_data", "learning", "normal", "warning", "congested"}[s]
}

// The places of the signs in a Status and in Baselines.
const (
	RTT = iota
	FINNoACK
	Retransmits
	signs
)

// A Sign is one reason for a state.
type Sign struct {
	Name                  string // rtt, fin_no_ack or retransmits
	Unit                  aggregate.Unit
	Value, Baseline       float64
	HasValue, HasBaseline bool
	Samples               uint64 // in the window: handshakes, ended sessions or download segments
	Raised                bool
}

// A Status is a state with its reasons.
type Status struct {
	State State
	Signs [signs]Sign
}

// Raised names the signs that are raised.
func (s Status) Raised() []string {
	names := []string{}
	for _, sign := range s.Signs {
		if sign.Raised {
			names = append(names, sign.Name)
		}
	}
	return names
}
