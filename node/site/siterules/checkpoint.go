package siterules

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// checkpointEvery is the most seconds of its aggregates that a kill costs a site.
const checkpointEvery = 60

// A Checkpoint is what a site's rules need to go on after a restart, by the hash of
// each file. It is never changed.
type Checkpoint map[uint64]FileCheckpoint

// A FileCheckpoint is one file's part of it, as the store holds it.
type FileCheckpoint struct {
	Engine []byte `json:"engine"`
	State  string `json:"state"` // of congestion, as the rules last heard it
	// Areas are those that the rules last heard of as congested.
	Areas []string `json:"areas,omitempty"`
}

// Checkpoint is as of the last tick.
func (s *Stage) Checkpoint() Checkpoint {
	all := Checkpoint{}
	for _, l := range s.leaves() {
		if l.resumed != nil {
			all[l.hash] = l.resumed.FileCheckpoint
		} else if engine := l.Checkpoint(); engine != nil {
			all[l.hash] = FileCheckpoint{engine, l.inputs.state.Text(), l.inputs.areas.congested(s.set.Mask.Text)}
		}
	}
	return all
}

func (s *Stage) leaves() (leaves []*leaf) {
	for _, r := range s.running {
		if l, ok := r.engine.(*leaf); ok {
			leaves = append(leaves, l)
		}
	}
	return leaves
}

// CheckpointDue reports whether the last tick is worth storing. After a change so is
// the next, in which the rules that it woke see their first events.
func (s *Stage) CheckpointDue() bool { return s.tick <= s.changed+1 || s.tick%checkpointEvery == 0 }

// A resumption is a file's checkpoint that waits for the first tick.
type resumption struct {
	FileCheckpoint
	window aggregate.Tick // of the congestion signs
}

// Resume has the files that are the same go on from a checkpoint, at the site's first
// tick. window is that of the congestion signs.
func (s *Stage) Resume(from Checkpoint, window time.Duration) {
	for _, l := range s.leaves() {
		if part, found := from[l.hash]; found {
			l.resumed = &resumption{part, aggregate.Tick(window / time.Second)}
		}
	}
}

// resume follows the opening of a tick.
func (l *leaf) resume() {
	from := l.resumed
	if from == nil {
		return
	}
	l.resumed = nil
	restored := l.Restore(from.Engine)
	if !restored {
		return
	}
	l.inputs.state = event.TextOf(from.State)
	l.inputs.areas.resume(from.Areas, l.tick+from.window)
	if from.State == congestion.Congested.String() {
		// On a few seconds of samples no sign stands out from the noise, which is no recovery.
		l.inputs.congestedThrough = l.tick + from.window
	}
}
