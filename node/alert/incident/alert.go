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
	began := tickOf(told.GetBegan())
	if t.isOutdated(told, now) {
		return
	}
	trouble := proto.CloneOf(told)
	trouble.Ended = nil
	for _, k := range t.sight(trouble, now, nil) {
		k.fired, k.heard = max(k.fired, began), now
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

// isOutdated reports whether an evaluator tells what another has overtaken, or an end that it has told before.
func (t *Tracker) isOutdated(told *Incident, now aggregate.Tick) bool {
	began, ended := tickOf(told.GetBegan()), tickOf(told.GetEnded())
	if !isOpen(told) && now-ended > silentAfter {
		return true
	}
	return slices.ContainsFunc(t.ofKind(Alert), func(k *track) bool {
		knownEnd := tickOf(k.GetEnded())
		switch {
		case !continues(k.Incident, told, now):
			return false
		case isOpen(k.Incident) || k.GetEndUnseen():
			return !isOpen(told) && began < k.fired && ended <= k.fired
		case isOpen(told):
			return began < knownEnd && now-knownEnd <= blindTime
		}
		return began < knownEnd || ended <= knownEnd
	})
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
