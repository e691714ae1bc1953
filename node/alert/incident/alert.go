package incident

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
)

// silentAfter is how long an alert's incident stays open with no word from its evaluator. That
// happens if the alert was resolved by a sender that could not store it.
const silentAfter aggregate.Tick = 30

// Fire takes the word of an alert's evaluator, which gives it every second while the alert fires,
// and then with its end. Each of the alert's receivers has an evaluator, so it may come late or twice.
func (t *Tracker) Fire(told *Incident, now aggregate.Tick) {
	began, ended := tickOf(told.GetBegan()), tickOf(told.GetEnded())
	outdated := slices.ContainsFunc(t.ofKind(Alert), func(k *track) bool {
		resolved := !isOpen(k.Incident) && !k.GetEndUnseen() && began < tickOf(k.GetEnded())
		return continues(k.Incident, told, now) && (resolved || !isOpen(told) && ended <= k.fired && began < k.fired)
	})
	if outdated || !isOpen(told) && now-ended > silentAfter {
		return
	}
	trouble := proto.CloneOf(told)
	trouble.Ended = nil
	for _, k := range t.sight(trouble, now, nil) {
		k.fired, k.heard = max(k.fired, began), now
		k.Raised = stamp(min(tickOf(k.GetRaised()), began))
		for _, peak := range told.GetPeak() {
			notePeak(k.Incident, peak)
		}
		if told.GetOn() == Coverage && isOpen(told) && len(told.GetSites()) > 0 {
			k.Sites = told.GetSites()
		}
		if !isOpen(told) {
			k.Ended = told.GetEnded()
			k.changed()
		}
	}
}

func (t *Tracker) endSilentAlerts(now aggregate.Tick) {
	for _, k := range t.open(Alert) {
		if now-k.heard > silentAfter {
			k.endUnseen(now)
		}
	}
}

// ofAlert gives the latest track of an alert's key, or nil.
func (t *Tracker) ofAlert(name, key string) *track {
	for _, k := range slices.Backward(t.tracks) {
		if k.GetAlert() == name && k.GetKey() == key {
			return k
		}
	}
	return nil
}
