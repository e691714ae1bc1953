package ledger

import "slices"

// A signal is shared by all who await a change to the same kinds, so a ledger has no
// more of them than its callers have lists of kinds.
type signal struct {
	kinds   []Kind // none for all
	changed chan struct{}
}

// Changed returns a channel that is closed by the next change to an entry of one of
// the kinds or, if none is given, to any entry.
func (l *Ledger) Changed(kinds ...Kind) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.signals {
		if slices.Equal(s.kinds, kinds) {
			return s.changed
		}
	}
	s := signal{slices.Clone(kinds), make(chan struct{})}
	l.signals = append(l.signals, s)
	return s.changed
}

// announce wakes those who await a change to the kind.
func (l *Ledger) announce(kind Kind) {
	waiting := l.signals[:0]
	for _, s := range l.signals {
		if len(s.kinds) == 0 || slices.Contains(s.kinds, kind) {
			close(s.changed)
		} else {
			waiting = append(waiting, s)
		}
	}
	l.signals = waiting
}
