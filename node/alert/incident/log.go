package incident

import (
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/flood"
)

// A Log runs a Tracker in capture time, and keeps its incidents in memory. The ticks that a
// replay skips had no traffic, so it is never blind.
type Log struct {
	tracker Tracker
	byID    map[string]*Incident
}

// NewLog takes nil for the default settings.
func NewLog(settings *flood.Settings) *Log {
	tracker := Tracker{FloodSettings: func() *flood.Settings { return settings }, neverBlind: true}
	return &Log{tracker: tracker, byID: map[string]*Incident{}}
}

// Take takes the next answers, of any metrics and zones, in the order of their ticks.
func (l *Log) Take(answers []*aggregate.Answer) {
	for _, a := range answers {
		if a.Zone == dht.Root && slices.Contains(Metrics, a.Metric) {
			l.tracker.Take(a)
			l.tracker.Advance(a.Tick)
			l.keep(false)
		}
	}
}

func (l *Log) keep(all bool) {
	for _, v := range l.tracker.TakeUnstored(all) {
		l.byID[v.GetId()] = v.Incident
	}
}

// Busy reports whether it takes more ticks to tell if a flood has ended.
func (l *Log) Busy() bool {
	now := l.tracker.looked[builtin.Floods]
	return slices.ContainsFunc(l.tracker.open(Flood), func(k *track) bool { return now-tickOf(k.GetSeen()) <= floodHold })
}

// Finish gives all incidents, the earliest first, with what explain finds of each. What lasted
// until the tick of the last packet is still open, though the ticks after that were quiet.
func (l *Log) Finish(lastPacket aggregate.Tick, explain func(*Incident) (*Incident, error)) ([]*Incident, error) {
	l.keep(true)
	all, _ := merge(slices.Collect(maps.Values(l.byID)))
	for n, i := range all {
		if tickOf(i.GetSeen()) >= lastPacket-1 { // the last second is seldom whole
			i.Ended, i.OverBy, i.EndUnseen = nil, nil, false
		}
		found, err := explain(i)
		if err != nil {
			return nil, err
		}
		if found != nil {
			takeExplanation(i, found)
		}
		all[n] = View{MayAsk: true}.Of(i)
	}
	return all, nil
}
