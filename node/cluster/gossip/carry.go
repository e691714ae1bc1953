package gossip

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/sleep"
)

// Carrying a site that dials out. This is the relay's half; attach.go tells the story.

const (
	// MaxCarried is the most sites that dial out to one node.
	MaxCarried = 1000
	// maxRelayed is how many messages wait for one of them. The digests make up for a dropped one.
	maxRelayed    = 256
	notesInterval = 10 * time.Second
)

// A carriage is the relay's end of an attachment.
type carriage struct {
	site   dht.Site
	stream *stream
	since  time.Time
	note   atomic.Pointer[string] // as the ledger should have it, once the site takes part
	queue  chan *peerv1.Relayed
	moved  chan struct{} // signals a change among the members
}

func (c *carriage) post(message *peerv1.Relayed) {
	select {
	case c.queue <- message:
	default:
	}
}

// carried holds a relay's carriages. The zero value is ready.
type carried struct {
	mu    sync.Mutex
	sites map[dht.Site]*carriage
}

func (cs *carried) each(visit func(*carriage)) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.sites {
		visit(c)
	}
}

// Carries reports whether a site that dials out is attached to this node.
func (g *Gossip) Carries(site dht.Site) bool {
	g.carried.mu.Lock()
	defer g.carried.mu.Unlock()
	return g.carried.sites[site] != nil
}

// carry serves one attachment, until it ends.
func (g *Gossip) carry(c *conn) {
	s, first := newStream(c, false), &peerv1.Relayed{}
	if s.receive(first) != nil {
		return
	}
	own := onlyMember(first)
	site := dht.Site(own.GetSite())
	if !site.Valid() || c.site != "" && c.site != site {
		return
	}
	s.timeout, s.limit = attachSilence, maxAttachFrame
	car := &carriage{
		site: site, stream: s, since: g.config.Clock.Now(),
		queue: make(chan *peerv1.Relayed, maxRelayed), moved: make(chan struct{}, 1),
	}
	if err := g.takeOn(car, own); err != nil {
		_ = s.send(&peerv1.Relayed{Refusal: err.Error()}) // it calls again
		return
	}
	defer g.letGo(car)
	go g.tellCarried(car)
	for message := first; ; {
		g.hearCarried(car, message)
		message = &peerv1.Relayed{}
		if s.receive(message) != nil {
			return
		}
	}
}

func onlyMember(message *peerv1.Relayed) *peerv1.Member {
	for _, m := range message.GetMembers() {
		return m
	}
	return nil
}

func (g *Gossip) takeOn(c *carriage, own *peerv1.Member) error {
	if rival, found := g.members.running()[c.site]; found && rival.GetStarted() != own.GetStarted() {
		return alreadyRunning(rival)
	}
	g.carried.mu.Lock()
	defer g.carried.mu.Unlock()
	if earlier := g.carried.sites[c.site]; earlier != nil {
		_ = earlier.stream.conn.Close() // its NAT has forgotten it
	} else if len(g.carried.sites) >= MaxCarried {
		return fmt.Errorf("%s carries %d sites already, which is the most", g.config.Site, MaxCarried)
	}
	if g.carried.sites == nil {
		g.carried.sites = map[dht.Site]*carriage{}
	}
	g.carried.sites[c.site] = c
	return nil
}

func (g *Gossip) letGo(c *carriage) {
	g.carried.mu.Lock()
	defer g.carried.mu.Unlock()
	if g.carried.sites[c.site] == c {
		delete(g.carried.sites, c.site)
		_ = g.config.Ledger.Delete(ledger.Attached, attachmentName(c.site, g.config.Site)) // a deletion meets no limit
	}
}

// attachmentName is one that only this relay writes, so a site that moves meets no race.
func attachmentName(site, relay dht.Site) string {
	return fmt.Sprintf("%016x", xxhash.Sum64String(string(site+" "+relay)))
}

func (g *Gossip) hearCarried(c *carriage, message *peerv1.Relayed) {
	if proto.Size(message) == 0 {
		c.post(&peerv1.Relayed{Digests: g.digests()})
	}
	g.hearEntries(message.GetGossip())
	if ask := message.GetGossip().GetClockAsk(); ask != nil {
		c.post(&peerv1.Relayed{Gossip: g.timeFor(ask)})
	}
	if own := onlyMember(message); own.GetSite() == string(c.site) && own.GetAdmitted() {
		attachment := &peerv1.Attachment{Member: own, Relay: g.members.name, Since: c.since.UnixMicro()}
		c.note.Store(new(base64.RawStdEncoding.EncodeToString(encode(attachment))))
		g.writeNote(c)
	}
}

func (g *Gossip) writeNote(c *carriage) {
	note := c.note.Load()
	if note == nil {
		return
	}
	if err := g.config.Ledger.Put(ledger.Attached, attachmentName(c.site, g.config.Site), *note); err != nil {
		g.warn("cannot tell the cluster of a site that dials out", string(c.site), "other_site", c.site, "cause", err)
	}
}

// keepNotes corrects what others have written of whom this node carries, since notes are not signed.
func (g *Gossip) keepNotes(ctx context.Context) error {
	for sleep.For(ctx, notesInterval) {
		g.carried.each(g.writeNote)
		for site := range g.members.attached([]member{g.members.own()}) {
			if !g.Carries(site) {
				_ = g.config.Ledger.Delete(ledger.Attached, attachmentName(site, g.config.Site)) // it meets no limit
			}
		}
	}
	return nil
}

// tellCarried is the only sender on a carriage's stream.
func (g *Gossip) tellCarried(c *carriage) {
	defer c.stream.conn.Close()
	told := map[string]*peerv1.Member{}
	message := g.changesSince(told)
	message.Relay = g.members.name
	for proto.Size(message) == 0 || c.stream.send(message) == nil {
		select {
		case message = <-c.queue:
		case <-c.moved:
			message = g.changesSince(told)
		case <-c.stream.conn.closed.Done():
			return
		}
	}
}

// changesSince brings what a site has been told of the members up to date.
func (g *Gossip) changesSince(told map[string]*peerv1.Member) *peerv1.Relayed {
	changes := &peerv1.Relayed{Members: map[string]*peerv1.Member{}}
	live := map[string]bool{}
	for _, peer := range append(g.members.peers(), g.members.own()) {
		live[peer.name] = true
		if told[peer.name] != peer.Member {
			told[peer.name], changes.Members[peer.name] = peer.Member, peer.Member
		}
	}
	for name := range told {
		if !live[name] {
			delete(told, name)
			changes.Gone = append(changes.Gone, name)
		}
	}
	return changes
}

// passDown gives news to the sites that this node carries.
func (g *Gossip) passDown(cluster ledger.ClusterID, news []ledger.Entry) {
	if len(news) == 0 {
		return
	}
	message := relayedNews(cluster, news)
	g.carried.each(func(c *carriage) { c.post(message) })
}

// relayedNews has the entries or, if they could hold up a thin link, the word to fetch them.
func relayedNews(cluster ledger.ClusterID, news []ledger.Entry) *peerv1.Relayed {
	gossip := &peerv1.Gossip{Cluster: uint64(cluster), Entries: toWire(news...)}
	if proto.Size(gossip) > pageSize {
		return &peerv1.Relayed{Fetch: true}
	}
	return &peerv1.Relayed{Gossip: gossip}
}

// attached lists the sites that the given members carry, each as its latest relay has it.
func (m *members) attached(relays []member) map[dht.Site]member {
	byName := map[string]member{}
	for _, relay := range relays {
		byName[relay.name] = relay
	}
	sites, since := map[dht.Site]member{}, map[dht.Site]int64{}
	for name, value := range m.config.Ledger.List(ledger.Attached) {
		a := &peerv1.Attachment{}
		data, err := base64.RawStdEncoding.DecodeString(value)
		if err != nil || proto.Unmarshal(data, a) != nil {
			continue
		}
		site := dht.Site(a.GetMember().GetSite())
		relay, live := byName[a.GetRelay()]
		if !live || name != attachmentName(site, relay.site) || a.GetSince() <= since[site] {
			continue
		}
		if address, _ := m.config.Ledger.Get(ledger.Site, string(site)); address == ledger.DialsOut {
			since[site] = a.GetSince()
			sites[site] = member{Member: a.GetMember(), site: site, listen: relay.listen, relay: relay.site}
		}
	}
	return sites
}
