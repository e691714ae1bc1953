package gossip

import (
	"math"
	"time"

	"github.com/hashicorp/memberlist"
)

// A Cost is what membership sends, worked out from the protocols' timers and the sizes of their
// messages. It is for the simulator, and a test holds it to what real nodes send.
type Cost struct {
	FullNodes int `json:"full_nodes"`
	DialOut   int `json:"dial_out"`
	// In calm, in bytes a second: a full node with its share of the sites that dial out, and one of those.
	FullNode    float64 `json:"full_node_bytes_s"`
	DialOutSite float64 `json:"dial_out_bytes_s"`
	// Joining is the bytes that a new site fetches once: the roster, and who carries whom.
	Joining float64 `json:"joining_bytes"`
	// RelayLost is the bytes that each full node sends when one dies, and its sites move to others.
	RelayLost float64 `json:"relay_lost_bytes"`
}

// Sizes of messages in bytes, without the names in them.
const (
	pingSize, ackSize           = 64, 45
	clockAskSize, clockTellSize = 42, 30
	memberSize                  = 130 // in a list of them
	beatSize, digestsSize       = 1, 21
	attachmentSize              = 110
	siteEntrySize               = 60
	runSuffix                   = len("@12345678")
)

// A Framing is what lies beneath gossip's messages.
type Framing struct {
	Packet    float64 // the headers of one
	BareAck   float64 // a packet that has only TCP's acknowledgement
	Tunnel    float64 // what a relay's stream adds to a message
	Handshake float64 // both ends of a new connection together
	Proof     float64 // on a site's entry, beside its name
}

// Secured is IPv4, TCP with timestamps, TLS 1.3, and invited sites.
var Secured = Framing{Packet: 52 + 22, BareAck: 52, Tunnel: 16, Handshake: 6000, Proof: 690}

// CostOf takes the mean length of the sites' names.
func (f Framing) CostOf(full, dialOut int, nameLength float64) Cost {
	name, carried := nameLength+float64(runSuffix), float64(dialOut)/float64(full)
	every := func(period time.Duration, bytes float64) float64 { return bytes / period.Seconds() }
	// A question and its answer, with the acknowledgement of that.
	roundTrip := func(bytes float64) float64 { return bytes + 2*f.Packet + f.BareAck }
	c := Cost{FullNodes: full, DialOut: dialOut}

	if full > 1 {
		// memberlist swaps less often among more than 32.
		swaps := pushPullInterval * time.Duration(max(1, math.Ceil(math.Log2(float64(full)/32))+1))
		others := float64(full-1) / float64(full) // a node's own turn to be probed passes idle
		clocks := float64(min(full-1, clockPeers)+spotChecks) / (1 + spotChecks)
		c.FullNode = every(memberlist.DefaultLANConfig().ProbeInterval, others*roundTrip(pingSize+2*name+ackSize)) +
			every(clockInterval, clocks*roundTrip(clockAskSize+name+clockTellSize)) +
			every(swaps, f.Handshake+2*float64(full)*(memberSize+name+nameLength))
	}
	if dialOut > 0 {
		message := f.Packet + f.Tunnel
		c.DialOutSite = every(attachBeat, beatSize+message+f.BareAck) +
			every(clockInterval, clockAskSize+name+message+f.BareAck) + every(secondOpinion, f.Handshake/2)
		c.FullNode += carried * (every(attachBeat, digestsSize+message) +
			every(clockInterval, clockTellSize+message) + every(secondOpinion, f.Handshake/2))
	}

	attachment := attachmentSize + 4*(name+nameLength)/3 // in base64
	c.Joining = float64(full+dialOut)*(siteEntrySize+2*nameLength+f.Proof) + float64(dialOut)*attachment
	c.RelayLost = carried * (retransmits*attachment + carried*(attachment+f.Packet+f.Tunnel))
	for _, figure := range []*float64{&c.FullNode, &c.DialOutSite, &c.Joining, &c.RelayLost} {
		*figure = math.Round(*figure*10) / 10
	}
	return c
}
