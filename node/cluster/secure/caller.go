package secure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
)

// A Caller is who makes a call.
type Caller struct {
	Site     dht.Site     // if it is a node
	TokenID  string       // if it bears a token
	MaxClass string       // the highest query class that it may claim; empty for any
	Roles    secret.Roles // of its token
}

// Has reports whether the caller has some roles. Whoever needs no token has them all.
func (c Caller) Has(roles secret.Roles) bool { return c.TokenID == "" || c.Roles.Has(roles) }

type callKey struct{}

// CallerOf returns the caller that a Guard let in, and otherwise the zero Caller.
func CallerOf(ctx context.Context) Caller {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c.pass.caller
	}
	return Caller{}
}

const createToken = `"treeline token create"`

var (
	errNoCredential = errors.New("this cluster has a secret; " +
		`give --secret-file or --token-file, or send "Authorization: Bearer TOKEN" over TLS`)
	errSecret = errors.New("the node does not accept this secret, or no longer; " +
		"use the cluster's current secret file")
	errTokenSecret = errors.New("the token is of another cluster, or of a secret since dropped; " +
		"make a new one with " + createToken)
	errCutToken = errors.New("that is no whole token: it is cut short or mistyped; " +
		"copy it again, or make one with " + createToken)
	errBadToken = errors.New("the Authorization header holds no whole token; " +
		`send "Bearer TOKEN", with one from ` + createToken)
)

// A pass is a credential that was shown. It may lapse at any time.
type pass struct {
	caller Caller
	holder *holder // nil for a token
	token  secret.Claims
}

// A call is a request in progress.
type call struct {
	pass *pass
	conn *conn // nil over HTTP
	end  context.CancelCauseFunc
}

// admit judges a certificate or, failing one, a bearer token.
func (g *Guard) admit(h *holder, authorization string) (*pass, error) {
	if h != nil {
		p := &pass{caller: Caller{Site: h.Site}, holder: h}
		return p, g.check(p, time.Now())
	}
	if authorization == "" {
		return nil, errNoCredential
	}
	scheme, text, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, errBadToken
	}
	token, err := secret.ParseToken(text)
	if err != nil {
		return nil, errCutToken
	}
	if !g.secrets.Load().ring.Signed(token) {
		return nil, errTokenSecret
	}
	p := &pass{caller: Caller{TokenID: token.ID, MaxClass: token.MaxClass, Roles: token.Roles}, token: token.Claims}
	return p, g.check(p, time.Now())
}

// check says why a pass has lapsed, or returns nil.
func (g *Guard) check(p *pass, now time.Time) error {
	ring := g.secrets.Load().ring
	switch {
	case p.holder != nil:
		if !slices.ContainsFunc(*p.holder.authorities.Load(), ring.Accepts) {
			return errSecret
		}
	case !ring.Accepts(p.token.Authority):
		return errTokenSecret
	case !now.Before(p.token.Expires):
		expired := p.token.Expires.Format(time.RFC3339)
		return fmt.Errorf("token %s expired at %s; make a new one with %s", p.token.ID, expired, createToken)
	case g.config.Revoked(p.token.ID):
		return fmt.Errorf("token %s is revoked; make a new one with %s", p.token.ID, createToken)
	}
	return nil
}

// begin returns the context of a call that was let in.
func begin(ctx context.Context, p *pass, over *conn) (context.Context, *call) {
	c := &call{pass: p, conn: over}
	ctx, c.end = context.WithCancelCause(ctx)
	return context.WithValue(ctx, callKey{}, c), c
}

// A lapse is the cause of a call that a sweep has ended.
type lapse struct{ error }

// follow has sweeps check a call, until the function that it returns is called.
func (g *Guard) follow(c *call) (stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.calls[c] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.calls, c)
	}
}
