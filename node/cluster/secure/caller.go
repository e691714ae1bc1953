package secure

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

// A Caller is who makes a call: a site's node, the holder of the secret, or the bearer of a token.
// At a node with no secret it is the zero Caller.
type Caller struct {
	secret.Claims
	// Signer signs what the call changes, and lends its roles to other sites. It is the caller's
	// token, or one that the holder of the secret has sent along. It is zero if there is neither.
	Signer secret.Credential
}

// Has reports whether the caller has some roles.
func (c Caller) Has(roles secret.Roles) bool { return c.Kind == "" || c.Roles.Has(roles) }

// Who names the caller for a log, by its signer if it has one.
func (c Caller) Who() string {
	switch {
	case c.Signer.CanSign():
		return c.Signer.String()
	case c.Kind == "":
		return "a local user"
	}
	return c.String()
}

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
	errOldToken = errors.New("the token is of an earlier release, and only a node that holds the secret can check it; " +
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
	dialed bool
}

// A call is a request in progress.
type call struct {
	pass *pass
	conn *Conn // nil over HTTP
	end  context.CancelCauseFunc
}

// admit judges a caller's papers or, failing those, its token.
func (g *Guard) admit(h *holder, authorization string) (*pass, error) {
	if h == nil {
		token, err := g.readToken(authorization)
		if err != nil {
			return nil, err
		}
		p := &pass{caller: Caller{token.Claims, token.Credential}}
		return p, g.check(p, time.Now())
	}
	claims, err := g.judge(h, time.Now(), false)
	if err != nil {
		return nil, err
	}
	p := &pass{caller: Caller{Claims: claims}, holder: h}
	if authorization != "" && h.site == "" {
		p.caller.Signer, err = g.readSigner(authorization)
	}
	return p, err
}

// readSigner picks among the tokens that the holder of some secrets has sent along, one for each.
func (g *Guard) readSigner(authorization string) (_ secret.Credential, err error) {
	for _, one := range strings.SplitN(authorization, ",", secret.MaxRing) {
		var token secret.Token
		if token, err = g.readToken(one); err == nil {
			return token.Credential, nil
		}
	}
	return secret.Credential{}, err
}

// readToken returns a token that a trusted secret has made.
func (g *Guard) readToken(authorization string) (secret.Token, error) {
	if authorization == "" {
		return secret.Token{}, errNoCredential
	}
	scheme, text, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return secret.Token{}, errBadToken
	}
	token, err := secret.ParseToken(text)
	switch current := g.config.Identity.Current(); {
	case err != nil:
		return token, errCutToken
	case !current.Accepts(token.Authority):
		return token, errTokenSecret
	case token.Genuine(current.Ring):
		return token, nil
	case len(current.Ring) == 0:
		return token, errOldToken
	default:
		return token, errTokenSecret
	}
}

// check says why a pass has lapsed, or returns nil.
func (g *Guard) check(p *pass, now time.Time) error {
	if p.holder != nil {
		_, err := g.judge(p.holder, now, p.dialed)
		return err
	}
	return g.checkToken(p.caller.Claims, now)
}

func (g *Guard) checkToken(token secret.Claims, now time.Time) error {
	switch {
	case !g.trusts(token):
		return errTokenSecret
	case token.Expired(now):
		expired := token.Expires.Format(time.RFC3339)
		return fmt.Errorf("token %s expired at %s; make a new one with %s", token.ID, expired, createToken)
	case g.config.Identity.TokenRevoked(token.ID):
		return fmt.Errorf("token %s is revoked; make a new one with %s", token.ID, createToken)
	}
	return nil
}

// begin returns the context of a call that was let in.
func begin(ctx context.Context, p *pass, over *Conn) (context.Context, *call) {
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
