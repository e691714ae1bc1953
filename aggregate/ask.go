package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Limits on the pairs of an asking node and a topic that a host serves, and on the
// asks in one frame.
const (
	MaxLeases = 1 << 14
	MaxAsks   = 1 << 11
)

const (
	// renewInterval is short because a renewal is also what finds a silent host.
	renewInterval = time.Second
	leaseTime     = 5 * renewInterval
)

// An asking is a topic that this node fetches.
type asking struct {
	Topic
	host  dht.Site
	after Tick
	renew time.Time // zero for at once
}

// leases holds the topics that this node sends to peers, or to itself, and when
// each peer last renewed its lease.
type leases struct {
	renewed map[Topic]map[dht.Site]time.Time
	count   int
}

// renew returns when the lease was renewed before, which is long ago for a new one.
func (l *leases) renew(now time.Time, topic Topic, peer dht.Site) (time.Time, error) {
	before, held := l.renewed[topic][peer]
	if !held {
		if l.count >= MaxLeases {
			l.drop(func(_ Topic, _ dht.Site, renewed time.Time) bool { return now.Sub(renewed) > leaseTime })
		}
		if l.count >= MaxLeases {
			return before, fmt.Errorf("this node already serves %d asks", MaxLeases)
		}
		if l.renewed == nil {
			l.renewed = map[Topic]map[dht.Site]time.Time{}
		}
		if l.renewed[topic] == nil {
			l.renewed[topic] = map[dht.Site]time.Time{}
		}
		l.count++
	}
	l.renewed[topic][peer] = now
	return before, nil
}

func (l *leases) drop(ended func(Topic, dht.Site, time.Time) bool) {
	for topic, peers := range l.renewed {
		l.count -= len(peers)
		maps.DeleteFunc(peers, func(peer dht.Site, renewed time.Time) bool { return ended(topic, peer, renewed) })
		l.count += len(peers)
		if len(peers) == 0 {
			delete(l.renewed, topic)
		}
	}
}

// Ask makes Step yield the topic's latest answer, and from then on one for each
// tick, from whichever node hosts it.
func (e *Engine) Ask(topic Topic) {
	if e.byName[topic.Tree()] != nil && e.asking(topic) == nil {
		e.asked = append(e.asked, &asking{Topic: topic})
	}
}

// StopAsking undoes Ask.
func (e *Engine) StopAsking(topic Topic) {
	e.asked = slices.DeleteFunc(e.asked, func(a *asking) bool { return a.Topic == topic })
}

func (e *Engine) asking(topic Topic) *asking {
	for _, a := range e.asked {
		if a.Topic == topic {
			return a
		}
	}
	return nil
}

// hostOf is whom to ask. A node that takes no part has nothing to tell itself.
func (e *Engine) hostOf(topic Topic) (dht.Site, bool) {
	host, live := e.byName[topic.Tree()].within(e.routing).Host(topic.Tree().Label(), topic.Zone)
	if host == e.site && e.view.Down.Has(host) {
		return "", false
	}
	return host, live
}

func (e *Engine) renewAsks(now time.Time) {
	for _, a := range e.asked {
		if now.Before(a.renew) {
			continue
		}
		host, live := e.hostOf(a.Topic)
		if host != a.host && a.after.Time().After(now) {
			a.after = 0 // the last host's clock was fast
		}
		a.host, a.renew = host, now.Add(renewInterval)
		if live {
			frame := e.frame(now, Stream{Peer: host})
			frame.Asks = append(frame.Asks, Ask{a.Topic, e.byName[a.Tree()].layout.hash, a.after})
			continue
		}
		// That every site of the zone is missing is an answer too.
		l := e.byName[a.Tree()].layout
		nobody := newState(l)
		e.takeAnswer(newAnswer(l, a.Zone, l.latest(now), &nobody, e.view.Sites(a.Zone)))
	}
}

func (e *Engine) takeAsk(now time.Time, peer dht.Site, ask Ask) error {
	t := e.byName[ask.Tree()]
	if t == nil || ask.Spec != t.layout.hash {
		e.tellDifference(now, peer, ask.Tree())
		return nil
	}
	if !ask.Zone.Valid() {
		return fmt.Errorf("it asks about %q, which is no zone", ask.Zone)
	}
	before, err := e.leases.renew(now, ask.Topic, peer)
	// Under a running lease the latest answer is on its way, unless the asker began anew.
	age := now.Sub(before)
	switch v := t.vertex(ask.Zone); {
	case err != nil:
	case v == nil || v.settled == 0:
		// A zone's host that has just started may yet be sent its children's last tick.
		if age <= leaseTime || ask.Zone == e.site.Vertex() {
			e.tellWait(now, peer, ask.Topic)
		}
	case v.settled > ask.After && (age > leaseTime || ask.After == 0 && age > 0):
		if t.layout.tree.OfEvents() { // no tick's answer stands in for another's
			for _, earlier := range t.layout.host.Recent(v.id, ask.After, v.settled) {
				e.sendAnswer(now, peer, earlier)
			}
		}
		e.sendAnswer(now, peer, e.answer(v))
	}
	return err
}

func (e *Engine) answerLeases(now time.Time, v *vertex) {
	for peer, renewed := range e.leases.renewed[v.topic()] {
		if now.Sub(renewed) <= leaseTime {
			e.sendAnswer(now, peer, e.answer(v))
		}
	}
}

// answer is worked out once a tick, however many ask.
func (e *Engine) answer(v *vertex) *Answer {
	if v.answer == nil || v.answer.Tick != v.settled {
		v.answer = newAnswer(v.layout, v.id, v.settled, &v.sum, e.view.Sites(v.id))
		v.answer.Host = e.site
	}
	return v.answer
}

func (e *Engine) sendAnswer(now time.Time, peer dht.Site, answer *Answer) {
	frame := e.frame(now, Stream{peer, true})
	frame.Answers = append(frame.Answers, answer)
}

// takeAnswer passes on what is new, of the present spec, and from the host that is being asked.
func (e *Engine) takeAnswer(answer *Answer) {
	a := e.asking(answer.Topic)
	if a == nil || answer.Host != a.host || answer.Spec != e.byName[a.Tree()].layout.hash {
		return
	}
	if a.after < answer.Tick && answer.Tick <= lastTick {
		a.after = answer.Tick
		e.out.Answers = append(e.out.Answers, answer)
	}
}
