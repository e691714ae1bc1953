package gossip

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func (l *lab) dialling(site dht.Site) *labNode {
	n := l.node(site, true)
	n.behindNAT, n.dialsOut = true, true
	return n
}

func (l *lab) wantState(site dht.Site, want Reason, nodes ...*labNode) {
	l.Helper()
	for _, n := range nodes {
		if m := n.Membership(); m.Absent[site] != want || !m.Roster.Sites().Has(site) {
			l.Errorf("%s has %s as %q, want %q", n.site, site, m.Absent[site], want)
		}
	}
}

func TestSitesThatDialOutShareSettingsOverAThinLink(t *testing.T) {
	inLab(t, func(l *lab) {
		l.rate = 128_000 / 8
		nodes := l.cluster("first", "a", "b")
		x, y := l.dialling("x").start(nodes[0]), l.dialling("y").start(nodes[1])
		if got, _ := x.Get(ledger.Metric, "m"); got != "first" || x.Behind() {
			l.Errorf("it takes part with the setting %q", got)
		}
		nodes = append(nodes, x, y)
		for _, value := range []string{"small", noise(ledger.MaxValue)} {
			x.set("m", value)
			if took := l.await(metrics{"m": value}, nodes...); len(value) < 10 && took > time.Second {
				l.Errorf("a change took %v of virtual time", took)
			}
		}
		if m := y.Membership(); m.Relays["x"] != "a" || m.Relays["y"] != "b" || !m.Declined.Has("x") || x.logged("lost the relay") > 0 {
			l.Errorf("y sees %+v, and x has logged %s", m, &x.log)
		}
		x.stop()
		time.Sleep(2 * time.Second)
		l.wantState("x", Left, nodes[0], nodes[1], y)
	})
}

func TestASiteThatDialsOutFindsAnotherRelay(t *testing.T) {
	for name, lose := range map[string]func(l *lab, relay *labNode){
		"stopped": func(_ *lab, relay *labNode) { relay.stop() },
		"cut off": func(l *lab, relay *labNode) { l.part(relay) },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				nodes := l.cluster("first", "a", "b", "c")
				x := l.dialling("x").start(nodes[0]) // it was told of no other
				l.await(metrics{"m": "first"}, append(nodes, x)...)
				lose(l, nodes[0])
				time.Sleep(attachSilence + 2*time.Second)
				l.wantState("x", "", nodes[1], nodes[2])
				l.wantState("b", "", x)
				if relay := nodes[1].Membership().Relays["x"]; relay == "a" || relay != x.Relay() {
					l.Errorf("b has its relay as %q, and it has %q", relay, x.Relay())
				}
			})
		})
	}
}

func TestASiteThatDialsOutIsMissingForTheRightReason(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		x := l.dialling("x").start(nodes[0])
		x.clock.Skew(time.Hour)
		time.Sleep(2 * clockInterval)
		l.wantState("x", ClockSkew, nodes...)
		x.clock.Skew(0)
		l.part(x)
		time.Sleep(attachSilence + attachBeat)
		l.wantState("x", Down, nodes...)
		nodes[1].set("m", "meanwhile")
		time.Sleep(time.Minute)
		if !slices.ContainsFunc(x.Warnings(), func(w string) bool { return strings.Contains(w, "--dial-out takes") }) {
			l.Errorf("it shows %q", x.Warnings())
		}
		l.part()
		l.await(metrics{"m": "meanwhile"}, append(nodes, x)...)
	})
}

func TestAForgedNoteKeepsNoSiteOut(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b", "liar")
		nodes = append(nodes, l.dialling("x").start(nodes[0]))
		forge := func(site dht.Site, relay *labNode) {
			lie := &peerv1.Member{Site: string(site), Started: math.MaxInt64, ClockSkewed: true}
			note := encode(&peerv1.Attachment{Member: lie, Relay: relay.members.name, Since: math.MaxInt64})
			l.must(nodes[2].Put(ledger.Attached, attachmentName(site, relay.site), base64.RawStdEncoding.EncodeToString(note)))
		}
		time.Sleep(time.Second)
		forge("b", nodes[2])
		forge("x", nodes[0])
		forge("x", nodes[1])
		time.Sleep(time.Second)
		l.wantState("b", "", nodes...)
		time.Sleep(notesInterval)
		l.wantState("x", "", nodes...)
	})
}

func TestASiteThatDialsOutDoesNotGoByItsRelayAlone(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		x := l.dialling("x").start(nodes[0])
		time.Sleep(secondOpinion - time.Second/2)
		hidden := ledger.Entry{Kind: ledger.Metric, Name: "hidden", Version: 1, Value: "from the relay"}
		nodes[1].Merge(nodes[1].Cluster(), []ledger.Entry{hidden})
		time.Sleep(time.Second)
		if !x.Has(ledger.Metric, "hidden") {
			l.Error("it has asked no other node")
		}
	})
}

func TestASecondNodeCannotDialOutUnderALiveName(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		x := l.dialling("x").start(nodes[0])
		l.await(metrics{"m": "first"}, append(nodes, x)...)
		for _, site := range []dht.Site{"a", "x"} {
			twin := l.dialling(site)
			twin.refusal = make(chan error, 1)
			twin.launch(nodes[1])
			if err := <-twin.refusal; !strings.Contains(err.Error(), fmt.Sprintf("site %s is already running", site)) {
				l.Error(err)
			}
			l.wantState(site, "", nodes...)
		}
	})
}

func TestSitesThatDialOutCostOnlyTheirRelay(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		idle := func(n *labNode) uint64 {
			time.Sleep(time.Minute)
			before := n.BytesSent()
			time.Sleep(4 * time.Minute)
			return (n.BytesSent() - before) / 240
		}
		before := idle(nodes[1])
		for i := range 20 {
			nodes = append(nodes, l.dialling(dht.Site(fmt.Sprint("x", i))).start(nodes[0]))
		}
		l.await(metrics{"m": "first"}, nodes...)
		if after := idle(nodes[1]); after > before*5/4 {
			l.Errorf("a node that carries none sent %d B/s, and now %d", before, after)
		}
	})
}

func TestANodeBehindNATSaysThatItCannotBeReached(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		hidden := l.node("hidden", true)
		hidden.behindNAT = true
		hidden.start(nodes[0])
		time.Sleep(time.Minute)
		l.wantState("hidden", Unreachable, append(nodes, hidden)...)
		if hidden.ClockSkewed() || hidden.logged("Behind NAT, give it --dial-out") != 1 {
			l.Error(hidden.log.String())
		}
	})
}

func TestChannelsRecoverFromACutThatTCPDoesNot(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes := l.cluster("first", "a", "b")
		l.part(nodes[0])
		time.Sleep(2 * time.Second)
		l.part()
		time.Sleep(10 * time.Second)
		nodes[0].set("m", "second")
		if took := l.await(metrics{"m": "second"}, nodes...); took > time.Second {
			l.Errorf("a rumour took %v of virtual time", took)
		}
	})
}
