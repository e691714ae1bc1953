package aggregate

import (
	"cmp"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A Stream is this node's end of an ordered, reliable channel to a peer. The
// node that opened it sends reports and asks, and gets grants and answers back.
//
// Frames on a stream build on each other. So once a stream is lost or closed,
// the caller must deliver none of its frames, and must send the engine's next
// frame for that Stream on a new one.
type Stream struct {
	Peer    dht.Site
	Inbound bool // the peer opened it
}

// Compare orders streams by peer, outbound first.
func (s Stream) Compare(other Stream) int {
	if s.Peer != other.Peer || s.Inbound == other.Inbound {
		return cmp.Compare(s.Peer, other.Peer)
	}
	if s.Inbound {
		return 1
	}
	return -1
}

// An Envelope is a frame and the stream to send it on.
type Envelope struct {
	Stream Stream
	Frame  Frame
}

// A Frame is all that the trees of one node have to say to a peer at one moment.
// An empty frame says that its sender is there. Frames are never changed.
type Frame struct {
	Reports []Report
	Asks    []Ask
	Checks  []Tree // whose Version the sender wants

	Versions []Version
	Grants   []Grant
	Answers  []*Answer
	Waits    []Wait
	Acks     int // how many frames have come since the last that went back

	Memos []Memo // either way
}

func (f *Frame) isEmpty() bool {
	up, down := len(f.Reports)+len(f.Asks)+len(f.Checks), len(f.Versions)+len(f.Grants)+len(f.Answers)+len(f.Waits)
	return up+down+len(f.Memos) == 0
}

// Updates counts the frame's ranges, floors, allowances and changes of focus:
// the unit in which the cost of a tree is measured.
func (f Frame) Updates() int {
	updates := 0
	for i := range f.Reports {
		updates += f.Reports[i].updates()
		for _, level := range f.Reports[i].Elsewhere {
			updates += level.updates()
		}
	}
	for i := range f.Grants {
		updates += f.Grants[i].updates()
	}
	return updates
}

// An Edge joins a vertex to its parent in one tree.
type Edge struct {
	Tree
	Child, Parent dht.Vertex
}

// A Report brings a parent's copy of its child's ranges to a tick. With no
// changes in it, it says only "done through Tick".
type Report struct {
	Edge
	// Withdrawn ends the edge, and the fields below mean nothing.
	Withdrawn bool
	// Snapshot starts the edge anew, from no coverage and cells that are all 0.
	Snapshot bool
	Spec     uint64 // the hash of the child's spec, in a snapshot
	// Amends says that it is of the same tick as the last, and answers a Grant that asked for that.
	Amends bool

	Tick    Tick
	Height  int
	Caveats Caveats
	// Cost counts the updates that passed between nodes beneath the child.
	Cost int
	// Exact says that the child lists every key exactly, and so needs no focus.
	Exact bool
	// Contexts has those of its spec that hold at any covered site.
	Contexts []ContextSites

	Joined, Left dht.Set // changes of coverage
	Slept, Woke  dht.Set // changes of the dormant sites
	Cells        []CellRange
	Keys         []KeyRange
	Unlisted     []string // keys that fall back to [0, floor]
	// Lapsed has the keys that both ends have just unlisted by themselves. It does
	// not travel, and only lets an encoder forget their names.
	Lapsed    []string
	Floor     *uint64 // nil if it has not changed
	Doubts    []CellDoubt
	KeyDoubts []KeyDoubt // of keys that are listed once the rest is applied
	Events    []byte     // of this tick alone, in a tree of events

	Stamp     uint64  // see Window.SetStamp
	Elsewhere []Level // those that have changed, rising

	// These are in readings, and in the tree that CarriesFlows.
	Flows       *overlap.Changes // nil if there are none
	Overlapping dht.Set          // as in its verdict
}

func (r *Report) updates() int {
	updates := len(r.Cells) + len(r.Keys) + len(r.Unlisted) + len(r.Doubts) + len(r.KeyDoubts)
	if r.Floor != nil {
		updates++
	}
	return updates
}

// A CellRange is a new range for a cell.
type CellRange struct {
	Cell int
	precision.Range
}

// A KeyRange is a new range for a key.
type KeyRange struct {
	Key string
	precision.Range
}

// A CellDoubt is a new doubt for a cell.
type CellDoubt struct {
	Cell int
	precision.Doubt
}

// A KeyDoubt is a key's own part of its doubt. The rest is that of the total.
type KeyDoubt struct {
	Key            string
	Spread, Shared float64
}

// Caveats count what the covered sites could not see.
type Caveats struct {
	Warming  uint64 // sites whose window is not full yet, or that may be dormant wrongly
	Sampled  uint64 // sites whose counts are scaled up from samples
	Overlong uint64 // sites with flow records that span more than the window
	Late     uint64 // packets in the window that belonged to an earlier tick
	Dropped  uint64 // packets in the window that were lost before they were counted
	// Lag is the most seconds by which a packet is counted after it passed, at sites fed by exports.
	Lag uint64
	// Estimated is 1 if a bound on loss or overlap holds only with precision.Confidence.
	Estimated uint64
	// Unknown has a bit for each value of a Sum that some covered site cannot know.
	Unknown uint64
}

func (c *Caveats) add(more Caveats) {
	c.Warming = precision.Sum(c.Warming, more.Warming)
	c.Sampled = precision.Sum(c.Sampled, more.Sampled)
	c.Overlong = precision.Sum(c.Overlong, more.Overlong)
	c.Late = precision.Sum(c.Late, more.Late)
	c.Dropped = precision.Sum(c.Dropped, more.Dropped)
	c.Lag = max(c.Lag, more.Lag)
	c.Estimated = max(c.Estimated, more.Estimated)
	c.Unknown |= more.Unknown
}

// A Grant tells a child how wide its ranges may be, and which keys are in focus.
type Grant struct {
	Edge
	// First starts the edge's focus from nothing.
	First bool
	// Through is the last tick whose grants are all in. Only replay waits for it.
	Through Tick
	// Amend asks the child to report the tick Through again, under this grant. More grants for it may follow.
	Amend bool
	// Relax tells an exact child that ranges would now cost less.
	Relax     bool
	Allowance *precision.Allowance // nil if it has not changed
	Focus     []KeyWidth
	Release   []string
	// Verdicts are those of the parent and the vertices above it, or nil if none has changed.
	Verdicts []*Verdict
}

func (g *Grant) updates() int {
	updates := len(g.Focus) + len(g.Release)
	if g.Allowance != nil || g.Relax {
		updates++
	}
	return updates
}

// An Ask takes or renews a short lease on a topic's answers.
type Ask struct {
	Topic
	Spec  uint64 // the hash of the asker's
	After Tick   // the last answer that the asker has
}

// A Version is a host's word on a tree. It sends one when it is asked, and when
// it has dropped or turned away what a peer sent under another spec.
type Version struct {
	Tree
	Spec uint64 // the hash of its spec, or 0 if the host has no such tree
}
