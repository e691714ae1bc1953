package gossip

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Exchanges. Two nodes bring their ledgers level over one TCP connection.
//
//  1. Each says Hello, with its cluster, its time and a digest of its ledger.
//  2. If their clusters differ they swap Profiles, from which one may follow the other
//     (see ledger.ClusterID), and say Hello again. If neither does, both log it and part.
//  3. A node that has not heard the cluster's time takes it from the Hello.
//  4. If the digests are equal, that is all. So idle nodes send the same few bytes
//     whatever their ledgers hold.
//  5. The caller sends its Buckets, and gets the entries of those that differ. Then the
//     other does the same. Entries go a Page at a time, and each Page is merged and
//     acknowledged before the next. Only a Page has a deadline, so a ledger of any size
//     crosses a thin link, and an exchange that breaks off keeps what it has moved.
//
// A node begins one when it calls a seed or a lost site, when it has news too large
// for a rumour, and now and then with a peer whose answer to a probe showed another digest.

const (
	// The time between exchanges with such a peer doubles from settleInterval, when a
	// member arrives, to exchangeInterval. Rumours miss nodes that are just joining.
	settleInterval   = time.Second
	exchangeInterval = 30 * time.Second
	// helloTrip is how long a Hello may usually take.
	helloTrip = 3 * time.Second
	// A page ends with the entry that takes it past pageSize. So the largest has
	// 96 KiB, and passes within pageTimeout at 14 kbit/s.
	pageSize    = 32 << 10
	pageTimeout = time.Minute
	// seedPatience is how long a new node with several seeds waits for a cluster that
	// knows its name, before it follows one that does not.
	seedPatience = 500 * time.Millisecond
)

var (
	errStranger  = errors.New("it is a node of another cluster")
	errUnsettled = errors.New("one of the two is changing clusters")
)

func (g *Gossip) keepExchanging(ctx context.Context) error {
	interval := exchangeInterval
	periodic := time.NewTimer(interval)
	defer periodic.Stop()
	for {
		select {
		case <-g.members.arrived:
			if interval > settleInterval {
				interval = settleInterval
				periodic.Reset(interval/2 + rand.N(interval/2))
			}
		case <-periodic.C:
			interval = min(2*interval, exchangeInterval)
			periodic.Reset(interval)
			if peer := g.differing.Swap(nil); peer != nil {
				g.exchangeWith([]member{*peer})
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// exchangeWith does not wait. A peer that it fails to reach catches up in a later exchange.
func (g *Gossip) exchangeWith(peers []member) {
	for _, peer := range peers {
		address := peer.gossip.String()
		g.calls.queue(address, func() { _ = g.exchange(address, false) })
	}
}

func (g *Gossip) exchange(address string, seed bool) error {
	c, err := g.transport.dial("", g.transport.route(address), exchangeMark)
	switch {
	case err != nil:
		err = hungUp(err)
	case g.admits(c.site):
		err = g.converse(c, true, seed)
	default:
		err = errors.Join(errors.New("it has just turned out to be revoked"), c.Close())
	}
	if err != nil {
		g.config.Log.Debug("no exchange", "address", address, "cause", err)
	}
	return err
}

// converse is either end of an exchange.
func (g *Gossip) converse(c *conn, caller, seed bool) error {
	defer c.Close()
	s := newStream(c, caller)
	own, other, err := g.hello(s)
	if err != nil {
		return hungUp(err)
	}
	s.timeout, s.limit = pageTimeout, maxFrame
	if own.GetCluster() != other.GetCluster() {
		if err := g.introduce(s, seed); err != nil {
			return err
		}
		if own, other, err = g.hello(s); err != nil {
			return err
		}
	}
	if own.GetCluster() != other.GetCluster() {
		return errUnsettled
	}
	g.agreeOnTime(own, other)
	if own.GetDigest() == other.GetDigest() {
		g.noteLevel(other.GetCaughtUp())
		return nil
	}
	err = g.level(s, ledger.ClusterID(own.GetCluster()))
	if err == nil {
		g.noteLevel(other.GetCaughtUp())
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF) {
		g.warn("settings could not be exchanged with a node that had answered; check the link to it. Still trying", "",
			"address", c.RemoteAddr(), "cause", err)
	}
	return err
}

// hello returns both nodes' Hellos. The one who answers makes its own only once it
// has heard the caller's, so that their times are at most one trip apart.
func (g *Gossip) hello(s *stream) (own, other *peerv1.Hello, err error) {
	other = &peerv1.Hello{}
	if s.caller {
		own = g.ownHello()
		return own, other, s.swap(own, other)
	}
	if err := s.receive(other); err != nil {
		return nil, nil, err
	}
	own = g.ownHello()
	return own, other, s.send(own)
}

func (g *Gossip) ownHello() *peerv1.Hello {
	l := g.config.Ledger
	now, agreed := l.Time()
	caughtUp := !l.Behind() // before the digest, which then has all that this stands for
	return &peerv1.Hello{
		Cluster: uint64(l.Cluster()), Digest: l.Digest(), Now: now.UnixMicro(), Agreed: agreed, CaughtUp: caughtUp,
	}
}

// agreeOnTime serves a node until it has compared clocks. Of two that have heard no
// other, the one behind gives way: either choice puts their changes in the right order,
// and this one cannot date them before what the rest of the cluster has.
func (g *Gossip) agreeOnTime(own, other *peerv1.Hello) {
	now, agreed := g.config.Ledger.Time()
	if agreed {
		return
	}
	behind := time.UnixMicro(other.GetNow()).Sub(time.UnixMicro(own.GetNow()))
	// A smaller difference may be no more than the Hello's trip.
	if behind.Abs() > helloTrip && (other.GetAgreed() || behind > 0) {
		now = now.Add(behind)
	}
	g.config.Ledger.SetTime(now)
}

// introduce swaps profiles with a node of another cluster, and follows it if that is right.
func (g *Gossip) introduce(s *stream, seed bool) error {
	own, heard := g.config.Ledger.Profile(seed), &peerv1.Profile{}
	err := s.swap(&peerv1.Profile{
		Cluster: uint64(own.Cluster), Site: own.Site, Address: g.RosterAddress(),
		Settled: own.Settled, Joining: own.Joining, Waiting: own.Waiting, Entries: toWire(own.Entries...),
	}, heard)
	if err != nil {
		return err
	}
	other := ledger.Profile{
		Cluster: ledger.ClusterID(heard.GetCluster()), Site: heard.GetSite(), Entries: fromWire(heard.GetEntries()),
		Settled: heard.GetSettled(), Joining: heard.GetJoining(), Waiting: heard.GetWaiting(),
	}
	switch {
	case own.Cluster == other.Cluster, other.Follows(own):
		return nil
	case !own.Follows(other):
		g.warnOfStranger(own, other, heard.GetAddress())
		return errStranger
	case !s.caller && !other.Joining && !g.members.own().GetAdmitted():
		// The node's own seeds have the first say, since its site may be moving to their cluster.
		return errUnsettled
	case seed && len(g.config.Seeds) > 1 && !other.Lists(own.Site):
		time.Sleep(seedPatience)
	}
	g.config.Ledger.Follow(own, other)
	g.announce(func(m *peerv1.Member) { m.Cluster = uint64(g.config.Ledger.Cluster()) })
	return nil
}

func (g *Gossip) warnOfStranger(own, other ledger.Profile, address string) {
	message := "a node of another cluster has the address of a lost site, and the two clusters stay apart; " +
		"retire that site, or start it elsewhere"
	switch {
	case own.Joining && own.Sites() == 1:
		message = "--join names a node of another cluster, and this node stays alone, as it has settings of its " +
			"own; correct --join. To join that cluster, move node.db aside and apply the settings again there"
	case own.Joining:
		message = "--join names a node of another cluster, and the two stay apart, as each has its own sites and " +
			"settings; correct --join. To move this site there, retire it here and move its node.db aside"
	case other.Joining:
		message = "a node of another cluster tried to join this one, and the two stay apart, as each has its own " +
			"sites and settings; correct --join at that node"
	}
	g.warn(message, other.Site+" at "+address, "other_site", other.Site, "address", address,
		"other_cluster", other.Cluster.String(), "other_sites", other.Sites(), "cluster", own.Cluster.String())
}

// level moves the entries that differ, first to the caller and then from it.
func (g *Gossip) level(s *stream, cluster ledger.ClusterID) error {
	first, second := g.give, g.fetch
	if s.caller {
		first, second = second, first
	}
	if err := first(s, cluster); err != nil {
		return err
	}
	return second(s, cluster)
}

func (g *Gossip) fetch(s *stream, cluster ledger.ClusterID) error {
	if s.caller && !g.members.own().GetAdmitted() {
		select {
		case g.catchUp <- struct{}{}:
			defer func() { <-g.catchUp }()
		case <-g.joined:
		}
	}
	if err := s.send(&peerv1.Buckets{Digests: g.config.Ledger.Buckets()}); err != nil {
		return err
	}
	var news []ledger.Entry
	defer func() { g.forward(cluster, news) }()
	for more := true; more; {
		page := &peerv1.Page{}
		if err := s.receive(page); err != nil {
			return err
		}
		news = append(news, g.merge(cluster, fromWire(page.GetEntries()))...)
		if err := s.send(&peerv1.Page{}); err != nil {
			return err
		}
		more = page.GetMore()
	}
	return nil
}

func (g *Gossip) give(s *stream, cluster ledger.ClusterID) error {
	buckets := &peerv1.Buckets{}
	if err := s.receive(buckets); err != nil {
		return err
	}
	entries := toWire(g.config.Ledger.Differing(cluster, buckets.GetDigests())...)
	for more := true; more; {
		count := 0
		for size := 0; count < len(entries) && size < pageSize; count++ {
			size += proto.Size(entries[count])
		}
		more = count < len(entries)
		if err := s.send(&peerv1.Page{Entries: entries[:count], More: more}); err != nil {
			return err
		}
		if err := s.receive(&peerv1.Page{}); err != nil {
			return err
		}
		entries = entries[count:]
	}
	return nil
}
