package ruleset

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
}

// Checkpoint is as of the last tick.
func (s *Site) Checkpoint() Checkpoint {
	all := Checkpoint{}
	for _, r := range s.running {
		if r.resumed != nil {
			all[r.Hash] = *r.resumed
		} else if engine := r.site.Checkpoint(); engine != nil {
			all[r.Hash] = FileCheckpoint{engine, r.inputs.state.Text()}
		}
	}
	return all
}

// CheckpointDue reports whether the last tick is worth storing. After a change so is
// the next, in which the rules that it woke see their first events.
func (s *Site) CheckpointDue() bool { return s.tick <= s.changed+1 || s.tick%checkpointEvery == 0 }

// Resume has the files that are the same go on from a checkpoint, at the site's first
// tick. window is that of the congestion signs.
func (s *Site) Resume(from Checkpoint, window time.Duration) {
	s.window = aggregate.Tick(window / time.Second)
	for _, r := range s.running {
		if part, found := from[r.Hash]; found {
			r.resumed = &part
		}
	}
}

// resume follows the opening of a tick.
func (r *running) resume(tick, window aggregate.Tick) {
	part := r.resumed
	if r.resumed = nil; part == nil || !r.site.Restore(part.Engine) {
		return
	}
	r.inputs.state = event.TextOf(part.State)
	if part.State == congestion.Congested.String() {
		// On a few seconds of samples no sign stands out from the noise, which is no recovery.
		r.inputs.congestedThrough = tick + window
	}
}
