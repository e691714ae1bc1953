package gossip

import (
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// An oldNode gossips as 610c8e3 does, but for rumours.
type oldNode struct {
	*memberlist.Memberlist
	meta []byte

	mu      sync.Mutex
	entries map[string]ledger.Entry
}

func (n *labNode) startOld(roster []*labNode, setting string) *oldNode {
	old := &oldNode{
		meta:    encode(&peerv1.Member{Site: string(n.site), OldListen: n.address, Admitted: true}),
		entries: map[string]ledger.Entry{},
	}
	for _, other := range roster {
		old.put(ledger.Site, string(other.site), other.address)
	}
	old.put(ledger.Metric, "m", setting)
	h, keyring := n.plugIn()
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Keyring, c.LogOutput = string(n.site), h, keyring, io.Discard
	c.AdvertiseAddr, c.AdvertisePort = h.address.Addr().String(), int(h.address.Port())
	c.Delegate, c.Alive = old, old
	var err error
	old.Memberlist, err = memberlist.Create(c)
	n.lab.must(err)
	n.stop = func() { _ = old.Shutdown() }
	return old
}

func (o *oldNode) put(kind ledger.Kind, name, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	e := ledger.Entry{Kind: kind, Name: name, Value: value}
	e.Version = o.entries[e.Key()].Version + 1
	o.entries[e.Key()] = e
}

func (o *oldNode) setting() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.entries["metric/m"].Value
}

func (o *oldNode) NotifyAlive(node *memberlist.Node) error {
	meta := &peerv1.Member{}
	if proto.Unmarshal(node.Meta, meta) != nil || meta.GetOldListen() == "" {
		return errors.New("it is no Treeline node")
	}
	return nil
}

func (o *oldNode) NodeMeta(int) []byte                  { return o.meta }
func (o *oldNode) GetBroadcasts(int, int) [][]byte      { return nil }
func (o *oldNode) MergeRemoteState(data []byte, _ bool) { o.NotifyMsg(data) }

func (o *oldNode) LocalState(bool) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return encode(&peerv1.Gossip{Entries: toWire(slices.Collect(maps.Values(o.entries))...)})
}

func (o *oldNode) NotifyMsg(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	message := &peerv1.Gossip{}
	_ = proto.Unmarshal(data, message)
	for _, e := range fromWire(message.GetEntries()) {
		if e.Version > o.entries[e.Key()].Version {
			o.entries[e.Key()] = ledger.Entry{Kind: e.Kind, Name: e.Name, Version: e.Version, Deleted: e.Deleted, Value: e.Value}
		}
	}
}

func TestAnOldNodeOfTheClusterSharesItsChanges(t *testing.T) {
	inLab(t, func(l *lab) {
		a, b := l.node("a", true), l.node("b", true)
		old := b.startOld([]*labNode{a, b}, "first")
		a.writeFormat1([]*labNode{a, b})
		a.start()
		c := l.node("c", false).start(b)
		large := noise(5000)
		a.set("m", large)
		time.Sleep(5 * time.Second)
		if old.setting() != large || old.NumMembers() != 3 || c.Membership().Absent["b"] != OldRelease {
			l.Errorf("the old node has %d members and the setting %.20q", old.NumMembers(), old.setting())
		}
		old.put(ledger.Metric, "m", "last")
		time.Sleep(3 * time.Minute)
		for _, n := range []*labNode{a, c} {
			if got, _ := n.Get(ledger.Metric, "m"); got != "last" || n.logged("runs an earlier release") != 1 {
				l.Errorf("%s has %.20q, and logged %s", n.site, got, &n.log)
			}
		}
	})
}

func TestAnOldNodeOfAnotherClusterGetsAndGivesNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		a, b := l.cluster("a", "a1", "a2"), l.node("b", false)
		old := b.startOld([]*labNode{b}, "b")
		a[0].stop()
		a[0].start(b)
		_, err := old.Join([]string{a[1].address})
		l.must(err)
		l.stayApart(a, nil)
		if old.setting() != "b" || old.NumMembers() != 1 {
			l.Errorf("the old node has %d members and the setting %q", old.NumMembers(), old.setting())
		}
		for _, n := range a {
			if n.logged("another cluster and an earlier release") != 1 {
				l.Error(n.log.String())
			}
		}
	})
}

// An old node would go on to swap ledgers with any old member that it was shown.
func TestAWrongSeedLearnsOfNoMemberDuringAnUpgrade(t *testing.T) {
	inLab(t, func(l *lab) {
		upgraded, waiting, foreign := l.node("a1", true), l.node("a2", false), l.node("b", false)
		own := waiting.startOld([]*labNode{upgraded, waiting}, "a")
		other := foreign.startOld([]*labNode{foreign}, "b")
		upgraded.writeFormat1([]*labNode{upgraded, waiting})
		upgraded.start(foreign)
		time.Sleep(2 * time.Minute)
		if own.NumMembers() != 2 || other.NumMembers() != 1 {
			l.Errorf("the clusters have %d and %d members", own.NumMembers(), other.NumMembers())
		}
	})
}
