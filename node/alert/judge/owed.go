package judge

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// Limits on the incidents that have ended, and whose notices the receiver has not accepted.
const (
	MaxIncidents = 2 * (MaxFiring + 1) // with those that are firing
	MaxWait      = time.Hour
)

// Owed gives the notices to send next, each as its incident stood at the time. A
// key has one at most, so that its notices arrive in order. With repeat, what is
// firing is told again.
func (s *State) Owed(repeat bool) (notices []Incident) {
	taken := map[string]bool{}
	for _, i := range s.Incidents {
		if !taken[i.Key] && (!i.Told || !i.Firing() || repeat) {
			if !i.Told {
				i = i.WhenFired()
			}
			notices = append(notices, i)
		}
		taken[i.Key] = true
	}
	return notices
}

// Unsent counts the notices that the receiver has yet to accept.
func (s *State) Unsent() (count int) {
	for _, i := range s.Incidents {
		if !i.Told {
			count++
		}
		if !i.Firing() {
			count++
		}
	}
	return count
}

// Accepted notes that the receiver has taken notices that Owed gave.
func (s *State) Accepted(notices []Incident) {
	for _, notice := range notices {
		switch at := slices.IndexFunc(s.Incidents, notice.same); {
		case at < 0:
		case notice.Firing():
			s.Incidents[at].Told = true
		default:
			s.Incidents = slices.Delete(s.Incidents, at, at+1)
		}
	}
}

// Retell makes what is firing news again, for a new receiver.
func (s *State) Retell() {
	for n, i := range s.Incidents {
		s.Incidents[n].Told = i.Told && !i.Firing()
	}
}

// GiveUp drops and counts the ended incidents that are past a limit. For want of
// room, those go first of which the receiver never heard.
func (s *State) GiveUp(now aggregate.Tick) int {
	before := len(s.Incidents)
	s.Incidents = slices.DeleteFunc(s.Incidents, func(i Incident) bool {
		return !i.Firing() && now.Time().Sub(i.Ended.Tick.Time()) > MaxWait
	})
	for _, told := range []bool{false, true} {
		excess := len(s.Incidents) - MaxIncidents
		s.Incidents = slices.DeleteFunc(s.Incidents, func(i Incident) bool {
			drop := excess > 0 && !i.Firing() && i.Told == told
			if drop {
				excess--
			}
			return drop
		})
	}
	return before - len(s.Incidents)
}
