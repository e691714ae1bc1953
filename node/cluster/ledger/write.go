package ledger

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

// Put writes a value in the node's own name. A setting is written even if it is there already, so that it
// stands against an earlier change that the node has not heard of.
func (l *Ledger) Put(kind Kind, name, value string) error {
	return l.write(Entry{Kind: kind, Name: name, Value: value})
}

// Delete removes an entry. Likewise, a setting is deleted even if there is none.
func (l *Ledger) Delete(kind Kind, name string) error {
	return l.write(Entry{Kind: kind, Name: name, Deleted: true})
}

// WriteAll puts and deletes settings under one date, which it returns. So where two nodes
// write the same names at once, one wins them all. If they do not all fit, or their maker may
// not make them all, it writes none. The zero Credential stands for the node's own.
func (l *Ledger) WriteAll(by secret.Credential, entries ...Entry) (time.Time, error) {
	now, written, err := l.writeAll(by, entries)
	for _, e := range written {
		l.logChange(e)
	}
	return now, err
}

func (l *Ledger) write(e Entry) error {
	_, err := l.WriteAll(secret.Credential{}, e)
	return err
}

func (l *Ledger) writeAll(by secret.Credential, entries []Entry) (now time.Time, written []Entry, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, running := l.now(), time.Now()
	growth := 0
	for _, e := range entries {
		old, found := l.entries[e.Key()]
		switch {
		case e.Kind.isSetting():
			e.Writer, e.Past = l.owner.Site, old.history()
		case found && e.saysSame(old) && l.isOwn(old), !found && e.Deleted:
			continue
		}
		if e, err = l.sign(e.stamped(now, old), by); err != nil {
			return now, nil, err
		}
		growth += max(e.size()-old.size(), 0)
		if err := l.checkLimits(e, growth); err != nil {
			return now, nil, err
		}
		written = append(written, e)
	}
	for _, e := range written {
		l.clock.note(e.Key(), draft{running, l.entries[e.Key()], by})
		l.replace(e.Key(), e)
		l.unspread = append(l.unspread, e)
	}
	return now, written, nil
}

// Written returns the entries that this node has written since the last call, and
// that still stand.
func (l *Ledger) Written() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	written := slices.DeleteFunc(l.unspread, func(e Entry) bool { return l.entries[e.Key()] != e })
	l.unspread = nil
	return written
}
