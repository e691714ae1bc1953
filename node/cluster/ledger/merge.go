package ledger

import (
	"slices"
)

// Merge takes entries from a node of the given cluster, and returns those that were
// news. One that breaks a limit or lacks its proof is passed over, as are all of another cluster.
func (l *Ledger) Merge(cluster ClusterID, entries []Entry) []Entry {
	news, replaced := l.merge(cluster, entries)
	for i, e := range news {
		l.logLoss(replaced[i], e)
		if e.beats(replaced[i]) && !l.Behind() { // else it is only a new proof, or all is news
			l.logChange(e)
		}
	}
	return news
}

func (l *Ledger) merge(cluster ClusterID, entries []Entry) (news, replaced []Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cluster != l.cluster.ID {
		return nil, nil
	}
	for _, e := range entries {
		old := l.entries[e.Key()]
		if l.take(e) {
			news, replaced = append(news, e), append(replaced, old)
		}
	}
	return news, replaced
}

// Disputed picks the entries that Merge passes over because nothing tells whether they
// or the ledger's own are right. Only an operator can settle those.
func (l *Ledger) Disputed(cluster ClusterID, entries []Entry) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	var disputed []Entry
	for _, e := range entries {
		if cluster == l.cluster.ID && e.disputes(l.entries[e.Key()]) {
			disputed = append(disputed, e)
		}
	}
	return disputed
}

// take reports whether the entry was news.
func (l *Ledger) take(e Entry) bool {
	held := l.entries[e.Key()]
	if !e.isSound() || !l.supersedes(e, held) {
		return false
	}
	if err := l.check(e); err != nil {
		l.doubts.Do(func() {
			l.owner.Log.Warn("another node has passed on a change that this one does not take",
				"kind", e.Kind, "name", e.Name, "cause", err)
		})
		return false
	}
	if l.set(e) != nil {
		return false
	}
	delete(l.clock.drafts, e.Key())
	return true
}

// logLoss tells of a setting that gave way to one whose writer had not seen it. It
// leaves the values out, since an alert's holds its receiver's URL.
func (l *Ledger) logLoss(lost, stands Entry) {
	if !lost.Kind.isSetting() || lost.Version == 0 || lost.saysSame(stands) ||
		slices.Contains(stands.Past[:], lost.time()) {
		return
	}
	facts := []any{"kind", lost.Kind, "name", lost.Name, "lost", lost.describe(), "stands", stands.describe()}
	if stands.Writer == "" || lost.time() < stands.Past[len(stands.Past)-1] {
		// No history reaches back to it, so this node may only have missed some changes.
		l.owner.Log.Info("a change was replaced by a later one", facts...)
		return
	}
	l.owner.Log.Warn("a change lost to a later one that was made without knowing of it; repeat it if it should stand",
		facts...)
}
