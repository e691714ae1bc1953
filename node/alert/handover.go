package alert

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// obey takes up the rule as it now stands, and the records of other senders.
func (w *watch) obey(o orders) {
	if w.stale() {
		return
	}
	deleted := w.ruled && o.current.rule == nil
	if deleted {
		w.abandonPost()
		w.retry, w.next = 0, time.Time{}
	}
	w.ruled = o.current.rule != nil
	if w.ruled {
		if !sameReceiver(w.rule, o.current.rule) {
			w.abandonPost()
			w.state.Retell()
			w.failure, w.retry, w.next, w.route = "", 0, time.Time{}, route{via: w.sender.Site}
		}
		w.rule, w.text, w.version, w.since = o.current.rule, o.current.text, o.current.Version, o.current.Since
	}
	book, own := w.sender.Ledger, recordName(w.rule, w.sender.Site)
	var adopted []string
	for _, r := range o.records {
		if text, _ := book.Get(ledger.Firing, r.name); text == r.text && r.name != own {
			w.adopt(r)
			adopted = append(adopted, r.name)
		}
	}
	now := aggregate.Tick(w.sender.Now().Unix())
	if dropped := w.state.GiveUp(now); dropped > 0 {
		w.log.Error("gave up on incidents whose notices the receiver has not taken", "incidents", dropped, "cause", w.failure)
	}
	if w.save(); !w.unsaved {
		for _, name := range adopted {
			_ = book.Delete(ledger.Firing, name) // a deletion meets no limit
		}
	}
}

// outdated reports whether the rule has been deleted or replaced since the last orders.
func (w *watch) outdated() bool {
	if !w.ruled {
		return false
	}
	text, _ := w.sender.Ledger.Get(ledger.Alert, w.name)
	return text != w.text
}

func (w *watch) adopt(r record) {
	if w.state.Adopt(*r.State); !sameReceiver(r.rule, w.rule) {
		w.state.Retell()
	}
}

func sameReceiver(a, b *rule) bool {
	return a.written.GetReceiver() == b.written.GetReceiver() && a.written.GetUrl() == b.written.GetUrl()
}

// save writes the watch's record, which costs no gossip unless it has changed.
func (w *watch) save() {
	if w.stale() {
		return
	}
	book, name := w.sender.Ledger, recordName(w.rule, w.sender.Site)
	// What this watch did not write is from the site's earlier run, or turn as the sender.
	if text, found := book.Get(ledger.Firing, name); found && text != w.saved {
		if r, err := decode(ledger.Entry{Value: text}); err == nil && r.State != nil {
			w.adopt(r)
		}
		w.saved = text
	} else if !found && !w.settled.Load() && !w.unsaved && w.saved != "" {
		w.state.Relieved() // only a sender that has adopted a record deletes it
	}
	if !w.ruled { // after all that is adopted
		w.state.Withdraw(aggregate.Tick(w.sender.Now().Unix()))
	}
	settled := w.state.Idle()
	text, err := w.encode(w.state)
	if len(text) > ledger.MaxValue {
		text, err = w.encode(w.state.WithoutFields())
	}
	if settled {
		err = book.Delete(ledger.Firing, name)
	} else if err == nil {
		err = book.Put(ledger.Firing, name, text)
	}
	if err == nil {
		w.saved = text
	} else if !w.unsaved {
		w.log.Error("what is firing cannot be shared, so the next sender would not resolve it", "cause", err)
	}
	w.unsaved = err != nil
	w.settled.Store(settled)
}

func (w *watch) encode(state judge.State) (string, error) {
	return entry{Version: w.version, State: &state, Failure: w.failure}.encode(w.rule)
}
