package alert

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A checkpoint is what one sender knows of one alert's incidents for one receiver, as the ledger has it.
//
// Each sender writes under a name of its own, so that two across a partition do not write
// over each other. A sender adopts the checkpoints of all others, saves its own, and only
// then deletes theirs. So an incident is in the ledger until its last notice is accepted.
type checkpoint struct {
	name, text string // of its entry
	rule       *rule
	version    uint64 // of the rule's entry
	state      judge.State
	failure    string // of the last post
}

func readCheckpoint(name, text string) (c checkpoint, readable bool) {
	e, r, err := decode(text)
	if err != nil || e.State == nil {
		return checkpoint{}, false
	}
	return checkpoint{name: name, text: text, rule: r, version: e.Version, state: *e.State, failure: e.Failure}, true
}

func (e *evaluator) checkpointName() string {
	writer := xxhash.Sum64String(string(e.service.site)) ^ e.rule.receiverID()
	return fmt.Sprintf("%s/%s/%x", e.rule.key(), e.rule.identity(""), writer)
}

// adoptOthers adopts those checkpoints of other senders that still stand. It gives their names,
// and those of the checkpoints whose receiver the rule no longer has.
func (e *evaluator) adoptOthers(checkpoints []checkpoint) (done []string) {
	own := e.checkpointName()
	for _, c := range checkpoints {
		text, _ := e.service.config.Ledger.Get(ledger.Firing, c.name)
		switch {
		case text != c.text || c.name == own:
		case sameReceiver(c.rule, e.rule):
			e.state.Adopt(c.state)
			done = append(done, c.name)
		case e.active && e.place(c.rule) < 0:
			done = append(done, c.name)
		}
	}
	return done
}

// inherit makes what is firing news to a receiver that has no checkpoint. It is also
// owed whatever a receiver that it replaces has not taken.
func (e *evaluator) inherit(checkpoints []checkpoint) {
	if slices.ContainsFunc(checkpoints, func(c checkpoint) bool { return sameReceiver(c.rule, e.rule) }) {
		return
	}
	for _, c := range checkpoints {
		state := c.state
		if e.place(c.rule) >= 0 {
			ended := func(i judge.Incident) bool { return !i.Firing() }
			state.Incidents = slices.DeleteFunc(slices.Clone(state.Incidents), ended)
		}
		e.state.Adopt(state)
	}
	e.state.Retell()
}

// save writes the evaluator's checkpoint, which costs no gossip unless it has changed.
func (e *evaluator) save() {
	if e.stale() {
		return
	}
	name := e.checkpointName()
	e.reviewOwn(name)
	if !e.active { // after all that is adopted
		e.state.Withdraw(e.service.now())
	}
	settled := e.state.Idle()
	text, err := e.encode()
	if settled {
		err = e.service.config.Ledger.Delete(ledger.Firing, name)
	} else if err == nil {
		err = e.service.config.Ledger.Put(ledger.Firing, name, text)
	}
	if err == nil {
		e.saved = text
	} else if !e.unsaved {
		e.log.Error("what is firing cannot be shared, so the next sender would not resolve it", "cause", err)
	}
	e.unsaved = err != nil
	e.settled.Store(settled)
}

// reviewOwn takes up what has become of the site's checkpoint since the evaluator last wrote it.
func (e *evaluator) reviewOwn(name string) {
	text, found := e.service.config.Ledger.Get(ledger.Firing, name)
	written := e.saved != "" && !e.unsaved && !e.settled.Load()
	switch {
	case found && text != e.saved: // it is from the site's earlier run, or turn as the sender
		if c, readable := readCheckpoint(name, text); readable {
			e.state.Adopt(c.state)
		}
		e.saved = text
	case !found && written: // only a sender that has adopted a checkpoint deletes it
		e.state.Relieved()
	}
}

// encode leaves out the events' fields, and the basis of ranges, if the ledger has no room for them.
func (e *evaluator) encode() (string, error) {
	stored := entry{Version: e.version, State: &e.state, Failure: e.failure}
	text, err := stored.encode(e.rule)
	if len(text) <= ledger.MaxValue {
		return text, err
	}
	stored.State = new(e.state.WithoutFields())
	return stored.encode(e.rule)
}
