package secure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
)

// Loans. An invited site may not ask about other sites' flows, and yet must pass on the questions of
// those who may. So each such call bears a loan: the asker's right, narrowed to one question, one zone
// and one minute. A host narrows it further for each child. A site that is only asked gets a loan for
// itself alone, which is of no use anywhere else.

const (
	loanKey  = "treeline-loan-bin"
	loanLife = time.Minute
)

// MayAsk reports whether the node may put questions of its own to other sites.
func (g *Guard) MayAsk() bool { return g == nil || g.config.Identity.Own().Roles.Has(secret.Ask) }

// Lend returns the context for a call that asks the sites of a zone for a purpose. The right is that
// of the caller whom ctx bears, or else the node's own. With neither, the call will be refused.
func (g *Guard) Lend(ctx context.Context, zone dht.Vertex, purpose string) context.Context {
	if g == nil {
		return ctx
	}
	lender := CallerOf(ctx).Signer
	if !lender.CanSign() {
		lender = g.config.Identity.Own()
	}
	if !lender.Roles.Has(secret.Ask) {
		return ctx
	}
	loan, err := lender.Lend(secret.Ask, string(zone.Zone())+" "+purpose, time.Now().Add(loanLife))
	if err != nil {
		g.config.Log.Error("cannot pass a question on", "cause", err)
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, loanKey, string(loan.Pack()))
}

// Borrow returns a context whose caller has the right that it was lent for a purpose, if it brings a loan.
func (g *Guard) Borrow(ctx context.Context, purpose string) (context.Context, error) {
	packed := metadata.ValueFromIncomingContext(ctx, loanKey)
	caller := CallerOf(ctx)
	if g == nil || len(packed) == 0 || caller.Site == "" {
		return ctx, nil
	}
	loan, err := secret.Unpack([]byte(packed[0]))
	if err == nil {
		err = g.checkLoan(loan.Claims, purpose)
	}
	if err != nil {
		return ctx, status.Errorf(codes.PermissionDenied, "it refuses the question: %v", err)
	}
	caller.Roles, caller.Signer = caller.Roles|loan.Roles&secret.Ask, loan
	return context.WithValue(ctx, callKey{}, &call{pass: &pass{caller: caller}}), nil
}

func (g *Guard) checkLoan(loan secret.Claims, purpose string) error {
	own := g.config.Identity.Own().Site
	forbids := func(scope string) bool {
		zone, lentFor, _ := strings.Cut(scope, " ")
		return lentFor != purpose || !dht.Vertex(zone).MayHold(own)
	}
	switch {
	case len(loan.Scopes) == 0 || slices.ContainsFunc(loan.Scopes, forbids) || !loan.Covers(string(own)):
		return errors.New("the right to ask was lent for another question, or another zone")
	case loan.Site != "" && g.config.Identity.SiteRevoked(loan):
		return fmt.Errorf("%s is revoked", loan)
	}
	return g.checkToken(loan, time.Now())
}
