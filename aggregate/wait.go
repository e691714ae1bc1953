package aggregate

import (
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Soon is how near a first tick has to be for an asker to wait for it unwarned.
const Soon = 5 * time.Second

// A Wait is a host's word that a topic has no answer before a tick, since the
// metric is new there and its ticks are far apart.
type Wait struct {
	Topic
	Until Tick
}

// FirstTick is the one at which the site will first read a metric, or 0 if it has
// read it before.
func (e *Engine) FirstTick(now time.Time, metric string) Tick {
	t := e.byName[Tree{Metric: metric}]
	if t == nil || t.leaf().settled != 0 || e.replay {
		return 0
	}
	return t.layout.latest(now.Add(-Grace)) + ticks(t.layout.Every)
}

func (e *Engine) tellWait(now time.Time, peer dht.Site, topic Topic) {
	if first := e.FirstTick(now, topic.Metric); first != 0 && first.Time().Sub(now) > Soon {
		frame := e.frame(now, Stream{peer, true})
		frame.Waits = append(frame.Waits, Wait{topic, first})
	}
}

func (e *Engine) takeWait(host dht.Site, wait Wait) {
	if a := e.asking(wait.Topic); a != nil && a.host == host && wait.Until <= lastTick {
		e.out.Waits = append(e.out.Waits, wait)
	}
}
