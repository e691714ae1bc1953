package netflow

import "slices"

// maxNotes is the most that a Decoder keeps. The last says that there were more.
const maxNotes = 1 << 10

// A Topic is what a Note is about.
type Topic string

// The topics are also the names of the doctor's checks.
const (
	OfCounters Topic = "counters" // bytes that are left out, or are not IP's
	OfSampling Topic = "sampling" // rates that are missing or in doubt
	OfOverlap  Topic = "overlap"  // packets that are exported more than once
)

// A Note is something that an operator should know of how records were counted.
// It names its exporters, and holds no figure that changes, so it is made once.
type Note struct {
	Topic       Topic
	Saw, Effect string
	Change      string // empty unless the counts are known to suffer
}

func (n Note) String() string {
	if n.Change == "" {
		return n.Saw + "; " + n.Effect
	}
	return n.Saw + "; " + n.Effect + "; " + n.Change
}

type notes struct {
	list []Note
	made map[Note]bool
}

func (d *Decoder) note(n Note) {
	notes := &d.notes
	if len(notes.list) == maxNotes || notes.made[n] {
		return
	}
	if notes.made == nil {
		notes.made = map[Note]bool{}
	}
	if len(notes.list) == maxNotes-1 {
		n = Note{Topic: n.Topic, Saw: "there are too many notes on exporters", Effect: "later ones are left out"}
	}
	notes.made[n] = true
	notes.list = append(notes.list, n)
}

// A quirk is something that an exporter may do in every record.
type quirk int

const (
	bothSides quirk = iota
	repeatedCounters
	bareFrames
	onlyFrames
	foreignAddresses
	quirks
)

// quirkNotes lack the exporter's address, which begins each.
var quirkNotes = [quirks]Note{
	bothSides: {OfOverlap, "exports the same packets at ingress and at egress", "they count once", ""},
	repeatedCounters: {
		OfCounters, "repeats its incoming counters in the outgoing ones (elements 23 and 24)",
		"those are left out", "",
	},
	bareFrames: {OfCounters, "counts layer 2 bytes in records that have no IP bytes", "they are left out", ""},
	foreignAddresses: {
		OfCounters, "may give its addresses in a vendor's elements that are not read", "its traffic counts under 0.0.0.0",
		"add elements 8 and 12, or 27 and 28, to its flow record",
	},
	onlyFrames: {
		OfCounters, "counts only layer 2 bytes", "they count as IP bytes, though each packet has 14 or more too many",
		"add element 1 to its flow record",
	},
}

// noteOnce notes a quirk of the exporter at hand, and costs next to nothing after that.
func (d *Decoder) noteOnce(q quirk) {
	if d.from.noted[q] {
		return
	}
	d.from.noted[q] = true
	n := quirkNotes[q]
	n.Saw = d.from.address.String() + " " + n.Saw
	d.note(n)
}

// Notes returns the notes so far, oldest first. The list only grows, and the
// caller must not change it.
func (d *Decoder) Notes() []Note { return slices.Clip(d.notes.list) }
