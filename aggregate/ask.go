package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// MaxLeases is the most pairs of an asking node and a topic that a host serves.
const MaxLeases = 1 << 14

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

// A lease is a topic that this node sends to a peer, or to itself.
type lease struct {
	Topic
	peer  dht.Site
	until time.Time
}

// Ask makes Step yield the topic's latest answer, and from then on one for each
// tick, from whichever node hosts it.
func (e *Engine) Ask(topic Topic) {
	if e.byName[topic.Metric] != nil && e.asking(topic) == nil {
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

func (e *Engine) hostOf(topic Topic) (dht.Site, bool) {
	return e.byName[topic.Metric].within(e.routing).Host(topic.Metric, topic.Zone)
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
			frame.Asks = append(frame.Asks, Ask{a.Topic, e.byName[a.Metric].layout.hash, a.after})
			continue
		}
		// That every site of the zone is missing is an answer too.
		l := e.byName[a.Metric].layout
		nobody := newState(l)
		e.takeAnswer(newAnswer(l, a.Zone, l.latest(now), &nobody, e.view.Sites(a.Zone)))
	}
}

func (e *Engine) takeAsk(now time.Time, peer dht.Site, ask Ask) error {
	t := e.byName[ask.Metric]
	if t == nil || ask.Spec != t.layout.hash {
		e.tellVersion(now, peer, ask.Metric)
		return nil
	}
	if !ask.Zone.Valid() {
		return fmt.Errorf("it asks about %q, which is no zone", ask.Zone)
	}
	renewed := false
	e.leases = slices.DeleteFunc(e.leases, func(l lease) bool {
		same, expired := l.Topic == ask.Topic && l.peer == peer, now.After(l.until)
		renewed = renewed || same && !expired
		return same || expired
	})
	if len(e.leases) >= MaxLeases {
		return fmt.Errorf("this node already serves %d asks", MaxLeases)
	}
	e.leases = append(e.leases, lease{ask.Topic, peer, now.Add(leaseTime)})
	// Under a running lease the latest answer is on its way, unless the asker began anew.
	if v := t.vertex(ask.Zone); v != nil && v.settled > ask.After && (!renewed || ask.After == 0) {
		e.sendAnswer(now, peer, e.answer(v))
	}
	return nil
}

func (e *Engine) answerLeases(now time.Time, v *vertex) {
	var answer *Answer
	for _, l := range e.leases {
		if l.Zone != v.id || l.Metric != v.layout.Name || now.After(l.until) {
			continue
		}
		if answer == nil {
			answer = e.answer(v)
		}
		e.sendAnswer(now, l.peer, answer)
	}
}

func (e *Engine) answer(v *vertex) *Answer {
	answer := newAnswer(v.layout, v.id, v.settled, &v.sum, e.view.Sites(v.id))
	answer.Host = e.site
	return answer
}

func (e *Engine) sendAnswer(now time.Time, peer dht.Site, answer *Answer) {
	frame := e.frame(now, Stream{peer, true})
	frame.Answers = append(frame.Answers, answer)
}

// takeAnswer passes on what is new and comes from the host that is being asked.
func (e *Engine) takeAnswer(answer *Answer) {
	if a := e.asking(answer.Topic); a != nil && answer.Host == a.host && answer.Tick > a.after {
		a.after = answer.Tick
		e.out.Answers = append(e.out.Answers, answer)
	}
}
