package secure

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
)

// Between two nodes, each shows its papers in a TLS handshake. The one that was called then sends
// its verdict: two bytes of length, and a refusal in JSON unless that is 0. So a node that is turned
// away learns why, whatever it had meant to say on the connection.

// siteProtocol is how a node says, by ALPN, that it awaits a verdict.
const siteProtocol = "treeline-site"

// A Route opens a new connection to one node's port.
type Route func(context.Context) (net.Conn, error)

// Dial connects to a site's node, or to any if site is empty. The guard closes the
// result once that site is no longer admitted.
func (g *Guard) Dial(ctx context.Context, route Route, site dht.Site) (*Conn, error) {
	raw, err := route(ctx)
	if err != nil {
		return nil, err
	}
	if g == nil {
		return &Conn{Conn: raw}, nil
	}
	c, err := g.shakeHands(ctx, raw, route, site)
	if err != nil {
		_ = raw.Close()
	}
	return c, err
}

func (g *Guard) shakeHands(ctx context.Context, raw net.Conn, route Route, site dht.Site) (*Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = raw.SetDeadline(time.Unix(1, 0)) })()
	current := g.config.Identity.Current()
	c := &Conn{dialed: true, route: route, shown: current}
	config := secret.ClientTLS(current.Papers, current.Trusted, site)
	config.NextProtos = []string{siteProtocol}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		shown, err := secret.IdentifyNode(state.PeerCertificates, current.Trusted, site)
		if err != nil {
			return err
		}
		c.holder = newHolder(shown)
		_, err = g.judge(c.holder, time.Now(), true)
		return err
	}
	secured := tls.Client(raw, config)
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	c.Conn = secured
	if err := g.hearVerdict(c); err != nil {
		return nil, err
	}
	return g.track(c), nil
}

// NoteSeed is told how a call went to a node that the operator has named. If that is of
// another cluster, so is an invitation which no node has accepted yet.
func (g *Guard) NoteSeed(address string, err error) {
	if errors.Is(err, secret.ErrStranger) {
		g.config.Identity.MetStranger(address)
	}
}

// Server is the other end of Dial, for a port that only nodes may call.
func (g *Guard) Server(raw net.Conn) (*Conn, error) {
	if g == nil {
		return &Conn{Conn: raw}, nil
	}
	if err := raw.SetDeadline(time.Now().Add(strangerTime)); err != nil {
		return nil, err
	}
	c, err := g.accept(raw, siteProtocol)
	if err != nil {
		return nil, err
	}
	if !c.ofSite {
		return nil, errors.Join(errors.New("only nodes may call this port"), c.Close())
	}
	return c, raw.SetDeadline(time.Time{})
}

// accept shakes hands with any caller, and gives a node its verdict.
func (g *Guard) accept(raw net.Conn, protocols ...string) (*Conn, error) {
	defer g.handshakes.Add(-1)
	if g.handshakes.Add(1) > maxStrangers {
		return nil, errors.New("too many handshakes are under way")
	}
	secured := tls.Server(raw, g.serverTLS(protocols...))
	if err := secured.Handshake(); err != nil {
		return nil, err
	}
	state := secured.ConnectionState()
	c := &Conn{Conn: secured, ofSite: state.NegotiatedProtocol == siteProtocol}
	if len(state.PeerCertificates) > 0 {
		var err error
		if c.holder, err = g.identify(state.PeerCertificates); err != nil {
			return nil, err
		}
	}
	if c.ofSite {
		if err := g.giveVerdict(c); err != nil {
			return nil, err
		}
	}
	return g.track(c), nil
}

func (g *Guard) giveVerdict(c *Conn) error {
	if c.Site() == "" {
		return secret.ErrStranger
	}
	_, refused := g.judge(c.holder, time.Now(), false)
	var verdict []byte
	if refused != nil {
		refusal, ok := errors.AsType[*identity.Refusal](refused)
		if !ok {
			return refused
		}
		verdict, _ = json.Marshal(refusal) // it is plain data
		g.refusing.Do(func() {
			g.config.Log.Warn("refused a node", "address", c.RemoteAddr(), "cause", refused)
		})
	} else {
		g.noteAccepted(c)
	}
	_, err := c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(verdict))), verdict...))
	return errors.Join(refused, err)
}

func (g *Guard) hearVerdict(c *Conn) error {
	var length uint16
	if err := binary.Read(c, binary.BigEndian, &length); err != nil {
		return err
	}
	if length == 0 {
		g.noteAccepted(c)
		return nil
	}
	refusal := &identity.Refusal{}
	if err := json.NewDecoder(io.LimitReader(c, int64(length))).Decode(refusal); err != nil {
		return err
	}
	if !isPlain(refusal.Cause) {
		refusal.Cause = strconv.Quote(refusal.Cause)
	}
	if ends := g.config.Identity.Refused(refusal); !ends {
		g.refused.Do(func() { g.config.Log.Warn("a node has refused this one", "site", c.Site(), "cause", refusal) })
	}
	return refusal
}

// isPlain reports whether another node's text can be printed as one line.
func isPlain(text string) bool {
	for _, r := range text {
		if !strconv.IsPrint(r) {
			return false
		}
	}
	return true
}

// noteAccepted passes over a node's calls to itself, which its own list of seeds may lead to.
func (g *Guard) noteAccepted(c *Conn) {
	if c.Site() != g.config.Identity.Own().Site {
		g.config.Identity.Accepted()
	}
}
