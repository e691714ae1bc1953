package gossip

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

// Channels. memberlist's packets travel on one lasting connection between two nodes, which either
// may open and both use. They stay as cheap to lose as datagrams: one that finds no room, or no
// connection, is dropped.
//
// News is for random peers, so in a large cluster it takes a channel that is open already. Else the
// first second would cost a handshake between every two nodes. A probe does open one, and has no time
// for its handshake on a long path or a busy machine. So the first of a peer is answered by the
// connection itself.
//
// After a cut, TCP may wait minutes before it tries again. But memberlist dials a peer whenever a
// probe of it goes unanswered. A channel that stays silent from one such dial to a later one is given
// up, and the next packet opens another.

const (
	maxPacket = 4096
	maxQueued = 64 // packets, on one channel
	// channelLife outlasts the time between two probes of one peer, among many hundreds.
	channelLife = 20 * time.Minute
	// fewestChannels is how many a node opens for the sake of news alone.
	fewestChannels = 10
	staleAfter     = 2 * time.Second
)

// An endpoint has the site too, so that no site gets the packets of another by claiming its address.
type endpoint struct {
	site    dht.Site
	address string
}

type channel struct {
	endpoint
	began   time.Time
	queue   chan []byte
	ctx     context.Context
	close   context.CancelFunc
	heard   atomic.Bool               // it has brought a packet
	doubted atomic.Pointer[time.Time] // nil if it has brought anything since
}

// channels is the transport as memberlist takes it.
type channels struct {
	*transport
	own     *peerv1.Caller
	packets chan *memberlist.Packet
	streams chan net.Conn

	mu     sync.Mutex
	latest map[endpoint]*channel // earlier ones are still read
	tried  map[endpoint]bool     // this node has dialled them before
}

func newChannels(t *transport, own *peerv1.Caller) *channels {
	return &channels{
		transport: t, own: own, latest: map[endpoint]*channel{}, tried: map[endpoint]bool{},
		packets: make(chan *memberlist.Packet), streams: make(chan net.Conn),
	}
}

func (cs *channels) PacketCh() <-chan *memberlist.Packet { return cs.packets }
func (cs *channels) StreamCh() <-chan net.Conn           { return cs.streams }

func (cs *channels) FinalAdvertiseAddr(ip string, port int) (net.IP, int, error) {
	address, err := netip.ParseAddr(ip)
	return address.AsSlice(), port, err
}

func (cs *channels) WriteTo(packet []byte, address string) (time.Time, error) {
	return cs.WriteToAddress(packet, memberlist.Address{Addr: address})
}

func (cs *channels) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	select {
	case cs.to(endpoint{siteOf(to.Name), to.Addr}, packet).queue <- slices.Clone(packet):
	default:
	}
	return time.Now(), nil
}

func (cs *channels) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return cs.DialAddressTimeout(memberlist.Address{Addr: address}, timeout)
}

func (cs *channels) DialAddressTimeout(to memberlist.Address, _ time.Duration) (net.Conn, error) {
	cs.doubt(endpoint{siteOf(to.Name), to.Addr})
	c, err := cs.dial(siteOf(to.Name), cs.route(to.Addr), memberlistMark)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// hand gives memberlist a connection that is for it, and waits until it has done with it.
func (cs *channels) hand(c *conn) {
	select {
	case cs.streams <- c:
		<-c.closed.Done()
	case <-c.closed.Done():
	}
}

func (cs *channels) has(peer member) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.latest[endpoint{peer.site, peer.gossip.String()}] != nil
}

// isOpening reports whether a new connection to a member is being tried already.
func (cs *channels) isOpening(peer member) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	ch := cs.latest[endpoint{peer.site, peer.gossip.String()}]
	return ch != nil && !ch.heard.Load() && time.Since(ch.began) < answerTimeout
}

// to returns the channel for a packet, which may still be opening.
func (cs *channels) to(peer endpoint, packet []byte) *channel {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if ch := cs.latest[peer]; ch != nil {
		return ch
	}
	if len(cs.latest) >= fewestChannels && isOnlyNews(packet) {
		return sample(slices.Collect(maps.Values(cs.latest)), 1)[0]
	}
	var ack []byte
	// What takes a connection for an earlier run of this site may be this run.
	if !cs.tried[peer] && cs.guard != nil && len(cs.tried) < maxAccepted && string(peer.site) != cs.own.GetSite() {
		cs.tried[peer], ack = true, ackOf(packet)
	}
	ch := cs.add(peer)
	go cs.connect(ch, ack)
	return ch
}

// connect passes any ack to memberlist once TCP has connected.
func (cs *channels) connect(ch *channel, ack []byte) {
	defer cs.remove(ch)
	acked := sync.OnceFunc(func() { cs.deliver(ch, ack) })
	route := func(ctx context.Context) (net.Conn, error) {
		raw, err := cs.route(ch.address)(ctx)
		if err == nil && ack != nil {
			acked()
		}
		return raw, err
	}
	c, err := cs.dial(ch.site, route, channelMark)
	if err != nil {
		return
	}
	defer c.Close()
	if s := newStream(c, true); s.send(cs.own) == nil {
		cs.run(ch, s)
	}
}

func (cs *channels) deliver(ch *channel, packet []byte) {
	from, _ := netip.ParseAddrPort(ch.address) // memberlist only logs it
	select {
	case cs.packets <- &memberlist.Packet{Buf: packet, From: net.UDPAddrFromAddrPort(from), Timestamp: time.Now()}:
	case <-ch.ctx.Done():
	}
}

func (cs *channels) accept(c *conn) {
	s, caller := newStream(c, false), &peerv1.Caller{}
	if s.receive(caller) != nil || c.site != "" && c.site != dht.Site(caller.GetSite()) {
		return
	}
	cs.mu.Lock()
	ch := cs.add(endpoint{dht.Site(caller.GetSite()), caller.GetGossip()})
	cs.mu.Unlock()
	defer cs.remove(ch)
	cs.run(ch, s)
}

func (cs *channels) add(peer endpoint) *channel {
	ch := &channel{endpoint: peer, began: time.Now(), queue: make(chan []byte, maxQueued)}
	ch.ctx, ch.close = context.WithCancel(cs.ctx)
	cs.latest[peer] = ch
	return ch
}

func (cs *channels) remove(ch *channel) {
	ch.close()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.latest[ch.endpoint] == ch {
		delete(cs.latest, ch.endpoint)
	}
}

func (cs *channels) doubt(peer endpoint) {
	cs.mu.Lock()
	ch := cs.latest[peer]
	cs.mu.Unlock()
	if ch == nil || ch.doubted.CompareAndSwap(nil, new(time.Now())) {
		return
	}
	if since := ch.doubted.Load(); since != nil && time.Since(*since) > staleAfter {
		cs.remove(ch)
	}
}

// run moves packets until the channel is closed, or has brought none for its life.
func (cs *channels) run(ch *channel, s *stream) {
	s.timeout, s.limit = channelLife, 2*maxPacket
	defer context.AfterFunc(ch.ctx, s.conn.release)()
	go ch.write(s)
	for packet := new(peerv1.Packet); s.receive(packet) == nil; {
		ch.heard.Store(true)
		ch.doubted.Store(nil)
		cs.deliver(ch, packet.GetData())
	}
}

func (ch *channel) write(s *stream) {
	defer ch.close()
	for {
		select {
		case data := <-ch.queue:
			if s.send(&peerv1.Packet{Data: data}) != nil {
				return
			}
		case <-ch.ctx.Done():
			return
		}
	}
}
