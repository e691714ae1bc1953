package gossip

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/setting"
)

// Dialling out. A node that nobody can call is no member of memberlist. It attaches to one that is,
// its relay, and costs the others nothing until it comes or goes.
//
//  1. It brings its ledger level with the relay's, by an exchange like any other.
//  2. It opens a lasting stream, and says what a member says of itself. The relay tells it of the
//     members, and from then on of each change among them.
//  3. It compares its clock with the relay's, and takes part. The relay notes that in the ledger. To every
//     node the site is live for as long as that note stands and that run of the relay is live.
//  4. Each passes its news to the other. The node sends a beat, which the relay answers with its digests.
//     Where those stay different, another exchange follows.
//
// When the stream breaks or falls silent, the node goes to another relay: one that the operator has
// named, or else any member that it has heard of. Now and then it also levels its ledger with a second
// one, so that a relay cannot hide its own revocation.

const (
	attachBeat = 2 * time.Second
	// attachSilence allows for a beat that waits behind a page on a thin link.
	attachSilence = 8 * time.Second
	// maxAttachFrame has room for the most members.
	maxAttachFrame = 4 << 20
)

// An Uplink is how a node that dials out reaches relays.
type Uplink interface {
	// Dial takes a node's gRPC address. It connects on first use.
	Dial(address string) (Relay, error)
}

// A Relay is a connection to one.
type Relay interface {
	// Gossip opens a connection to its gossip.
	Gossip(context.Context) (net.Conn, error)
	// Carry makes it the way of the node's other connections, in both directions, until ctx is done.
	Carry(context.Context) error
	Close() error
}

// An attachment is the node's end of its stream to a relay.
type attachment struct {
	Relay
	name     string // of the relay's run
	stream   *stream
	queue    chan *peerv1.Relayed
	fetch    chan struct{} // signals that an exchange is due
	answered chan struct{} // is read at each answer to a beat
}

// post is a no-op between attachments. The next begins with all that it would have said.
func (a *attachment) post(message *peerv1.Relayed) {
	if a == nil {
		return
	}
	select {
	case a.queue <- message:
	default:
		_ = a.stream.conn.Close()
	}
}

// Relay is the site that carries this one. It is empty between attachments, and unless the node dials out.
func (g *Gossip) Relay() dht.Site {
	if a := g.attachment.Load(); a != nil {
		return siteOf(a.name)
	}
	return ""
}

// flush gives what has been posted a moment to arrive.
func (a *attachment) flush() {
	if a == nil {
		return
	}
	a.post(&peerv1.Relayed{})
	select {
	case a.answered <- struct{}{}:
	case <-time.After(leaveTimeout):
	}
}

type refusal struct{ error }

func (g *Gossip) attach(ctx context.Context, relay Relay, seed bool) (*attachment, error) {
	if err := g.exchangeVia(ctx, relay, seed); err != nil {
		return nil, err
	}
	if err := g.checkName(!g.members.own().GetAdmitted()); err != nil {
		return nil, setting.Blame("site", err)
	}
	c, err := g.openVia(ctx, relay, attachMark)
	if err != nil {
		return nil, err
	}
	s, first := newStream(c, true), &peerv1.Relayed{}
	s.timeout, s.limit = attachSilence, maxAttachFrame
	err = s.swap(g.ownRelayed(), first)
	if err == nil && first.GetRefusal() != "" {
		err = refusal{fmt.Errorf("%.500s", first.GetRefusal())}
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	g.members.hear(first)
	return &attachment{
		Relay: relay, name: first.GetRelay(), stream: s,
		queue: make(chan *peerv1.Relayed, maxRelayed), fetch: make(chan struct{}, 1), answered: make(chan struct{}),
	}, nil
}

func (g *Gossip) openVia(ctx context.Context, relay Relay, mark byte) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, attachSilence)
	defer cancel()
	inner, err := relay.Gossip(ctx)
	if err != nil {
		return nil, err
	}
	return g.transport.open(inner, "", mark), nil
}

func (g *Gossip) exchangeVia(ctx context.Context, relay Relay, seed bool) error {
	c, err := g.openVia(ctx, relay, exchangeMark)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.release)()
	return g.converse(c, true, seed)
}

func (g *Gossip) ownRelayed() *peerv1.Relayed {
	own := g.members.own()
	return &peerv1.Relayed{Members: map[string]*peerv1.Member{own.name: own.Member}}
}

func (g *Gossip) tellRelay() { g.attachment.Load().post(g.ownRelayed()) }

// keepTellingRelay is the only sender on the stream, and closes it.
func (g *Gossip) keepTellingRelay(ctx context.Context, a *attachment) error {
	defer a.stream.conn.Close()
	beats := time.Tick(attachBeat)
	for {
		message := &peerv1.Relayed{}
		select {
		case message = <-a.queue:
		case <-beats:
		case <-ctx.Done():
			return nil
		}
		if message.GetFetch() {
			signal(a.fetch) // an exchange moves news both ways
		} else if err := a.stream.send(message); err != nil {
			return err
		}
	}
}

func (g *Gossip) keepHearingRelay(a *attachment) error {
	book, differed := g.config.Ledger, false
	for {
		message := &peerv1.Relayed{}
		if err := a.stream.receive(message); err != nil {
			return err
		}
		g.members.hear(message)
		g.hearEntries(message.GetGossip())
		g.hearTime(message.GetGossip())
		due := message.GetFetch()
		if theirs := message.GetDigests(); theirs != nil {
			differs := theirs.GetAll() != book.Digest()
			// News on its way makes them differ for a moment.
			due = differs && differed || book.Behind()
			differed = differs
			select {
			case <-a.answered:
			default:
			}
		}
		if due {
			signal(a.fetch)
		}
	}
}

// hear takes what a relay says of the members.
func (m *members) hear(message *peerv1.Relayed) {
	if len(message.GetMembers())+len(message.GetGone()) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, meta := range message.GetMembers() {
		listen, err := netip.ParseAddrPort(meta.GetListen())
		if site := dht.Site(meta.GetSite()); err == nil && site.Valid() && m.believes(listen) {
			m.others[name] = member{Member: meta, name: name, site: site, listen: listen}
		}
	}
	for _, name := range message.GetGone() {
		delete(m.others, name)
	}
	signal(m.changed)
}

func (m *members) listenAddresses() (addresses []string) {
	for _, peer := range m.peers() {
		addresses = append(addresses, peer.listen.String())
	}
	return addresses
}

func (m *members) forgetAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.others)
	signal(m.changed)
}
