package ledger

import "time"

// shortAbsence is how long a node may have been down, and still go by the settings that it has stored.
const shortAbsence = 10 * time.Minute

// Behind reports whether the cluster may have settings of which the node has not heard since it
// started. Gossip says when that ends. A change to it is signalled as one to the kind Privacy.
func (l *Ledger) Behind() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.behind
}

// Start makes the ledger Behind, unless its node was running a short while ago. It reports whether
// the ledger has ever had its cluster's settings.
func (l *Ledger) Start() (veteran bool) {
	upgraded := len(l.List(Origin)) > 0
	l.mu.Lock()
	defer l.mu.Unlock()
	absence := l.owner.Now().Sub(time.Unix(l.cluster.Level, 0))
	l.behind = absence < 0 || absence > shortAbsence
	return upgraded || l.cluster.Level != 0
}

// CatchUp notes that the ledger has the cluster's settings at this moment.
func (l *Ledger) CatchUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cluster.Level = l.owner.Now().Truncate(time.Minute).Unix()
	if l.behind {
		l.behind = false
		l.announce(Privacy)
	}
}
