package export

import "slices"

// maxNotes is the most that a Decoder keeps. The last says that there were more.
const maxNotes = 1 << 10

// A Topic is what a Note is about.
type Topic string

// The topics are also the names of the doctor's checks.
const (
	OfCounters Topic = "counters" // bytes that are left out, or are not IP's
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

// Notes returns the notes so far, oldest first. The list only grows, and the
// caller must not change it.
func (d *Decoder) Notes() []Note { return slices.Clip(d.notes.list) }
