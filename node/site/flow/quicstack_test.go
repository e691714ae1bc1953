package flow

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"sync"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// The ports alone would take the client for the server.
var quicEnds = [2]netip.AddrPort{
	client: netip.MustParseAddrPort("192.0.2.1:2000"), server: netip.MustParseAddrPort("198.51.100.1:44330"),
}

// A quicCase is a connection of quic-go, over a relay in virtual time. The tap is 5 ms from the server.
type quicCase struct {
	rtt            time.Duration // from the tap to the client and back
	offered, taken []quic.Version
	curve          tls.CurveID // the default makes a ClientHello of two packets
	retry, early   bool
	noID           bool
	chain          int           // bytes that the certificate is longer by
	thinks         time.Duration // how long the server looks for it
	lose           func(from side, nth int) bool
	noSample       bool
}

func TestHandshakesOfARealQUICStack(t *testing.T) {
	const ms = time.Millisecond
	one, two := []quic.Version{quic.Version1}, []quic.Version{quic.Version2}
	for name, c := range map[string]quicCase{
		"version 1":              {rtt: 40 * ms},
		"version 2":              {rtt: 40 * ms, offered: two, taken: two},
		"negotiation":            {rtt: 40 * ms, offered: append(two, one...), taken: one},
		"a hello of one packet":  {rtt: 40 * ms, curve: tls.X25519},
		"Retry":                  {rtt: 40 * ms, retry: true},
		"Retry in version 2":     {rtt: 40 * ms, retry: true, offered: two, taken: two},
		"0-RTT":                  {rtt: 40 * ms, early: true},
		"0-RTT behind the hello": {rtt: 40 * ms, early: true, curve: tls.X25519},
		"no connection ID":       {rtt: 40 * ms, noID: true},
		"a long chain":           {rtt: 40 * ms, chain: 9000},
		"a slow server":          {rtt: 40 * ms, thinks: 70 * ms},
		"a queue":                {rtt: 340 * ms},
		"a longer queue":         {rtt: 700 * ms},
		"a queue, one packet":    {rtt: 340 * ms, curve: tls.X25519},
		"a lost hello":           {rtt: 40 * ms, lose: func(from side, nth int) bool { return from == client && nth == 1 }},
		"a lost answer": {
			rtt: 40 * ms, noSample: true, lose: func(from side, nth int) bool { return from == client && nth == 2 },
		},
		"a lost flight": {
			rtt: 40 * ms, noSample: true, lose: func(from side, nth int) bool { return from == server && nth < 4 },
		},
	} {
		t.Run(name, func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, 1)
			clocktest.Run(t, c.check)
		})
	}
}

func (c quicCase) check(t *testing.T) {
	tapped, connections := c.connect(t), 1
	if c.early {
		connections++
	} else if c.noSample {
		connections = 0
	}
	for _, snap := range []int{1500, 512, 96, 68} {
		var capture packettest.Capture
		for _, d := range tapped {
			capture.AddDatagram(d.at, quicEnds[d.from], quicEnds[1-d.from], d.data, snap)
		}
		samples := 0
		for _, d := range deltasOf(capture.Frames, nil) {
			if d.Client != quicEnds[client] {
				t.Errorf("cut to %d bytes, the client is %v", snap, d.Client)
			}
			if d.HasQUICRTT && (d.QUICRTT-c.rtt).Abs() > c.rtt/10 {
				t.Errorf("cut to %d bytes, the RTT is %v, want %v", snap, d.QUICRTT, c.rtt)
			}
			samples += int(count(d.HasQUICRTT))
		}
		if samples != connections {
			t.Errorf("cut to %d bytes, there are %d samples, want %d", snap, samples, connections)
		}
	}
	if t.Failed() {
		for _, d := range tapped {
			t.Logf("%v from %d: %d bytes, %x", d.at, d.from, len(d.data), d.data[:min(len(d.data), 24)])
		}
	}
}

// connect returns what passed the tap. With 0-RTT, there are two connections on the same ports.
func (c quicCase) connect(t *testing.T) []tapped {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	r := newRelay(c)
	defer r.close()
	servers := &quic.Transport{Conn: &relayEnd{r, server}, VerifySourceAddress: func(net.Addr) bool { return c.retry }}
	defer servers.Close()
	serverTLS, clientTLS := c.tlsConfigs(must)
	listener, err := servers.ListenEarly(serverTLS, &quic.Config{Versions: c.taken, Allow0RTT: true})
	must(err)
	defer listener.Close()
	clients := &quic.Transport{Conn: &relayEnd{r, client}}
	if c.noID {
		clients.ConnectionIDGenerator = noID{}
	}
	defer clients.Close()
	defer r.close() // first, so that the transports stop reading
	for {
		conn, err := clients.DialEarly(t.Context(), net.UDPAddrFromAddrPort(quicEnds[server]), clientTLS,
			&quic.Config{Versions: c.offered})
		must(err)
		stream, err := conn.OpenUniStream()
		must(err)
		_, err = stream.Write(make([]byte, 100))
		must(err)
		time.Sleep(5 * time.Second)
		resumed := conn.ConnectionState().Used0RTT
		must(conn.CloseWithError(0, ""))
		if resumed || !c.early {
			return r.close()
		}
	}
}

func (c quicCase) tlsConfigs(must func(error)) (ofServer, ofClient *tls.Config) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), SubjectKeyId: make([]byte, 1+c.chain),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(err)
	ofServer = &tls.Config{NextProtos: []string{"test"}, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		time.Sleep(c.thinks)
		return &tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}, nil
	}}
	ofClient = &tls.Config{
		NextProtos: []string{"test"}, ServerName: "example.net", InsecureSkipVerify: true,
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
	if c.curve != 0 {
		ofClient.CurvePreferences = []tls.CurveID{c.curve}
	}
	return ofServer, ofClient
}

type noID struct{}

func (noID) GenerateConnectionID() (quic.ConnectionID, error) { return quic.ConnectionID{}, nil }
func (noID) ConnectionIDLen() int                             { return 0 }

type tapped struct {
	at   time.Duration
	from side
	data []byte
}

// A relay delays datagrams in their order, and loses the client's before the tap and the server's after it.
type relay struct {
	start          time.Time
	way            [2]time.Duration // between the tap and each side
	lose           func(side, int) bool
	toTap, fromTap [2]chan tapped // by sender
	done           chan struct{}
	closing        sync.Once
	mutex          sync.Mutex
	seen           []tapped
}

func newRelay(c quicCase) *relay {
	r := &relay{start: time.Now(), way: [2]time.Duration{c.rtt / 2, 5 * time.Millisecond}, lose: c.lose, done: make(chan struct{})}
	for from := range r.toTap {
		r.toTap[from], r.fromTap[from] = make(chan tapped, 1000), make(chan tapped, 1000)
		go r.tap(side(from))
	}
	return r
}

// await returns the next datagram of a queue once it has spent some time there.
func (r *relay) await(queue chan tapped, way time.Duration) (d tapped, ok bool) {
	select {
	case d = <-queue:
	case <-r.done:
		return d, false
	}
	d.at += way
	select {
	case <-time.After(d.at - time.Since(r.start)):
		return d, true
	case <-r.done:
		return d, false
	}
}

func (r *relay) tap(from side) {
	for nth := 0; ; nth++ {
		d, ok := r.await(r.toTap[from], r.way[from])
		if !ok {
			return
		}
		lost := r.lose != nil && r.lose(from, nth)
		if !lost || from == server {
			r.mutex.Lock()
			r.seen = append(r.seen, d)
			r.mutex.Unlock()
		}
		if !lost {
			r.fromTap[from] <- d
		}
	}
}

func (r *relay) close() []tapped {
	r.closing.Do(func() { close(r.done) })
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.seen
}

// A relayEnd is one side's socket.
type relayEnd struct {
	*relay
	side side
}

func (e *relayEnd) ReadFrom(buffer []byte) (int, net.Addr, error) {
	d, ok := e.await(e.fromTap[1-e.side], e.way[e.side])
	if !ok {
		return 0, nil, fmt.Errorf("the relay: %w", net.ErrClosed)
	}
	return copy(buffer, d.data), net.UDPAddrFromAddrPort(quicEnds[d.from]), nil
}

func (e *relayEnd) WriteTo(data []byte, _ net.Addr) (int, error) {
	e.toTap[e.side] <- tapped{time.Since(e.start), e.side, bytes.Clone(data)}
	return len(data), nil
}

func (e *relayEnd) LocalAddr() net.Addr            { return net.UDPAddrFromAddrPort(quicEnds[e.side]) }
func (*relayEnd) Close() error                     { return nil }
func (*relayEnd) SetDeadline(time.Time) error      { return nil }
func (*relayEnd) SetReadDeadline(time.Time) error  { return nil }
func (*relayEnd) SetWriteDeadline(time.Time) error { return nil }
func (*relayEnd) SetReadBuffer(int) error          { return nil }
func (*relayEnd) SetWriteBuffer(int) error         { return nil }
