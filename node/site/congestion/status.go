package congestion

import (
	"net/netip"

	"github.com/treeline-net/treeline/aggregate"
)

// A State is the verdict on a site or an area, in one word.
type State uint8

// The states. Warning and Congested are the raised ones.
const (
	NoData    State = iota // too quiet to judge
	Learning               // the signs that could judge it have no baseline yet
	Unjudged               // busy, but no sign covers its traffic
	Normal                 // signs cover its traffic, and none is raised
	Warning                // one is
	Congested              // two are, or one by several times
)

func (s State) String() string {
	return [...]string{"no_data", "learning", "unjudged", "normal", "warning", "congested"}[s]
}

// The places of the signs in a Verdict.
const (
	RTT = iota
	FINNoACK
	Retransmits
	Delay
	QUICRTT
	UtilisationDown // towards the subscribers
	UtilisationUp
	signs

	voted = UtilisationDown // clients vote on the signs before it
)

// A Sign is one reason for a state.
type Sign struct {
	Name string // rtt, fin_no_ack, retransmits, delay, quic_rtt, utilisation_down or utilisation_up
	Unit aggregate.Unit
	// Value is of all traffic, and Baseline is its usual in calm. Utilisation has no baseline.
	Value, Baseline       float64
	HasValue, HasBaseline bool
	Samples               uint64 // behind Value: round trips, ended sessions or download segments
	// Multiple is what is judged: how many times their baseline the clients have, with one vote
	// each. A vote is capped, so this is not Value over Baseline.
	Multiple           float64
	HasMultiple        bool
	Suffering, Clients int // of those that the sign has heard from in the window
	Raised             bool
}

// A Verdict is a state with its reasons.
type Verdict struct {
	State State
	Signs [signs]Sign
	// Clients had traffic in the window, and at least Suffering of them suffer. That is
	// known only from Normal up.
	Suffering, Clients int
	Advice             []Advice // for Unjudged
}

// Raised names the signs that are raised.
func (v Verdict) Raised() []string {
	names := []string{}
	for _, sign := range v.Signs {
		if sign.Raised {
			names = append(names, sign.Name)
		}
	}
	return names
}

// An AreaVerdict is the verdict on one area.
type AreaVerdict struct {
	Area Area
	Verdict
}

// A Status is the verdict on a site, and on those of its areas that are raised.
// A Detector never changes one that it has given out.
type Status struct {
	Verdict
	Areas       []AreaVerdict // the worst first, and at most MaxListed
	RaisedAreas int           // listed or not
	AreaCount   int           // all that the site knows
	JudgedAreas int           // those that were Normal or raised when the last whole window ended
	Merged      int           // clients in the window that are in Others, for want of room for their areas
	// Resuming is set while an area that was raised before a restart cannot be judged again yet.
	// Its absence from Areas is then no recovery.
	Resuming bool
	Link     string // the measured link that gives a utilisation, if one does; the fuller of two
}

// Advice names what would let an Unjudged place be judged.
type Advice string

// The kinds of advice.
const (
	StateCapacity   Advice = "state_capacity"
	CapturePackets  Advice = "capture_packets"
	CaptureBothWays Advice = "capture_both_ways"
	SeeMoreClients  Advice = "see_more_clients"
	CheckFiller     Advice = "check_filler"
	SampleMore      Advice = "sample_more"
)

// Text is the advice in a sentence.
func (a Advice) Text() string { return adviceTexts[a] }

var adviceTexts = map[Advice]string{
	StateCapacity:   "state the capacity of the link, or send sFlow counters, so that utilisation can be judged",
	CapturePackets:  "flow exports show no round trips: capture packets to judge delay and loss",
	CaptureBothWays: "TCP shows no round trips here: check that the capture sees both directions",
	SeeMoreClients:  "fewer than 3 clients show round trips: if they are behind a NAT, capture on its inner side",
	CheckFiller:     "one client fills the link, and nothing shows whether the others suffer: see who it is",
	SampleMore:      "the samples are too few to tell whether the link is full: sample more, or send sFlow counters",
}

// An Explanation is a verdict with the clients behind it.
type Explanation struct {
	Verdict
	Sufferers []Sufferer // the worst first, and at most MaxNamed
	Fillers   []Filler   // the heaviest first, and at most MaxNamed
}

// A Sufferer is a client, by the sign that is worst for it.
type Sufferer struct {
	Client netip.Prefix // an IPv4 address or an IPv6 /64, or what the mask keeps of that
	Sign   int          // its place in Verdict.Signs
	Value  float64      // in the sign's unit

	badness float64 // ranks it
}

// A Filler is a client with its traffic of the last third of a window or less. Under a mask it is
// all the clients of one prefix.
type Filler struct {
	Client   netip.Prefix
	Down, Up float64 // bits a second
	Share    float64 // of the place's bytes
}
