package alert

import (
	"maps"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/site/flood"
)

func TestEachAttackFiresUnderAKeyOfItsOwn(t *testing.T) {
	const host, carpet = "192.0.2.1", "192.0.0.0/20"
	type keys = map[uint64]string
	for name, c := range map[string]struct {
		targets, firing []string
		before, want    keys
	}{
		"it widens":            {[]string{"192.0.2.0/28"}, []string{host}, keys{1: host}, keys{1: host}},
		"it was taken over":    {[]string{"192.0.2.0/28"}, []string{host}, nil, keys{1: host}},
		"a carpet around it":   {[]string{host + "/32", carpet}, []string{host}, keys{1: host}, keys{1: host, 2: carpet}},
		"one within a carpet":  {[]string{carpet, host + "/32"}, []string{carpet}, keys{1: carpet}, keys{1: carpet, 2: host}},
		"both were taken over": {[]string{carpet, host + "/32"}, []string{host, carpet}, nil, keys{1: carpet, 2: host}},
	} {
		var open []flood.Attack
		for i, target := range c.targets {
			open = append(open, flood.Attack{ID: uint64(i + 1), Flood: flood.Flood{Target: netip.MustParsePrefix(target)}})
		}
		var incidents []judge.Incident
		for _, key := range c.firing {
			incidents = append(incidents, judge.Incident{Key: key})
		}
		if got := floodKeys(open, c.before, incidents); !maps.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestTheNextSenderTellsAFloodAgainWhenItsFilterChanges(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		l.apply("name: attack\non: flood\n" + hook)
		l.expect(2*time.Second + time.Millisecond)
		l.with(func() { l.flooded = "192.0.2.4/30" })
		l.expect(5*time.Second, "firing from 0")
		l.nodes[0].stop()
		l.expect(20 * time.Second)
		l.with(func() { l.flooded = "192.0.2.7" })
		if again := l.expect(time.Minute, "firing from 1")[0]; *again.Flood.Blackhole != "192.0.2.7/32" {
			l.Errorf("got %+v", again.Flood)
		}
	})
}

func TestFloodsAreFollowedAfterTheClockIsSetBack(t *testing.T) {
	e := &evaluator{service: &Service{config: Config{FloodSettings: func() *flood.Settings { return nil }}}}
	for _, tick := range []aggregate.Tick{5000, 1000} {
		e.attacksIn(&aggregate.Answer{Tick: tick})
		if e.attacks.Tick() != tick {
			t.Errorf("the answer of %d was ignored", tick)
		}
	}
}
