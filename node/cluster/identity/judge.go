package identity

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A Refusal says why a site is not admitted. Its node is told.
type Refusal struct {
	Cause string `json:"cause"`
	// Final is set where no later news could change it.
	Final bool `json:"final,omitempty"`
	// Evidence is the entry that it rests on, which the refused node can check for itself.
	Evidence ledger.Entry `json:"evidence,omitzero"`
}

func (r *Refusal) Error() string { return r.Cause }

func inviteCommand(site dht.Site) string { return "treeline invite " + string(site) }

func refusal(c secret.Claims, form string, args ...any) *Refusal {
	remedy := fmt.Sprintf("; make a new invitation with %q", inviteCommand(c.Site))
	return &Refusal{Cause: fmt.Sprintf(form, args...) + remedy}
}

func expired(c secret.Claims) *Refusal {
	return refusal(c, "the invitation of site %s expired at %s, before it was used", c.Site, c.JoinBy.Format(time.RFC3339))
}

func (i *Identity) final(r *Refusal, kind ledger.Kind, site dht.Site) *Refusal {
	r.Final, r.Evidence = true, i.ledger.Entry(kind, string(site))
	return r
}

// Judge says why a site with papers from a trusted secret is not admitted, or returns nil.
//
// A site that calls must be enrolled, or have an invitation that still runs. One that this node
// has called need not: its address came from the operator or from the cluster, and a new node has to
// begin with somebody.
func (i *Identity) Judge(c secret.Claims, now time.Time, called bool) *Refusal {
	if expelled(i.ledger, c) {
		return i.final(refusal(c, "site %s is revoked", c.Site), ledger.Expelled, c.Site)
	}
	if c.Kind != secret.Member {
		return nil
	}
	enrolled, _ := i.ledger.Signer(ledger.Site, string(c.Site))
	switch {
	case enrolled.Kind != secret.Member:
	case enrolled.Key == c.Key:
		return nil
	case enrolled.ID == c.ID:
		return i.final(refusal(c, "the invitation of site %s has been used already, by another node", c.Site),
			ledger.Site, c.Site)
	case !c.Issued.After(enrolled.Issued):
		return i.final(refusal(c, "site %s has been invited again since, and is now another node", c.Site),
			ledger.Site, c.Site)
	}
	if !called && !c.JoinBy.IsZero() && now.After(c.JoinBy) {
		return expired(c)
	}
	return nil
}

// TokenRevoked reports whether the cluster has revoked a token.
func (i *Identity) TokenRevoked(id string) bool { return i.ledger.Has(ledger.Revoked, id) }

// SiteRevoked reports whether it has revoked a site's papers.
func (i *Identity) SiteRevoked(c secret.Claims) bool { return expelled(i.ledger, c) }

// Expel gives the entry that revokes a site: its identity, and any invitation made so far.
func Expel(l *ledger.Ledger, site dht.Site) ledger.Entry {
	through, _ := l.Time()
	// The invitation's date is by its maker's clock, which may be ahead.
	if enrolled, _ := l.Signer(ledger.Site, string(site)); enrolled.Issued.After(through) {
		through = enrolled.Issued
	}
	return ledger.Entry{Kind: ledger.Expelled, Name: string(site), Value: strconv.FormatInt(through.UnixMicro(), 10)}
}

// expelled reports whether a site's papers are revoked. Those of a node that holds the
// secret have no date, so its site can come back only by invitation.
func expelled(l *ledger.Ledger, c secret.Claims) bool {
	value, found := l.Get(ledger.Expelled, string(c.Site))
	if !found {
		return false
	}
	through, err := strconv.ParseInt(value, 10, 64)
	return err != nil || !c.Issued.After(time.UnixMicro(through))
}

// Revoked reports whether a site is revoked, and has not been enrolled again since.
func Revoked(l *ledger.Ledger, site dht.Site) bool {
	enrolled, _ := l.Signer(ledger.Site, string(site))
	enrolled.Site = site // another may have vouched for its entry
	return expelled(l, enrolled)
}

// standing says why the cluster will not have this node, by what its own ledger holds.
func (i *Identity) standing() error {
	if r := i.Judge(i.Own().Claims, time.Now(), true); r != nil {
		return r
	}
	return nil
}

// Refused takes what another node has said of this one, and reports whether Run will now fail. Only
// new papers are given up on its word alone, or else any site could stop any other.
func (i *Identity) Refused(r *Refusal) (ends bool) {
	if r.Evidence.Kind == ledger.Expelled || r.Evidence.Kind == ledger.Site && !i.onTrial.Load() {
		i.ledger.Merge(i.ledger.Cluster(), []ledger.Entry{r.Evidence})
	}
	if !r.Final || !i.onTrial.Load() {
		return i.standing() != nil
	}
	select {
	case i.refused <- r:
	default:
	}
	return true
}

// MetStranger notes that the node at an address is of no secret that this one trusts.
func (i *Identity) MetStranger(address string) {
	r := refusal(i.Own().Claims, "the invitation is of another cluster than the node at %s", address)
	r.Final = true
	i.Refused(r)
}

// Run takes up renewals until ctx is done. It fails once the cluster will not have this node.
func (i *Identity) Run(ctx context.Context) error {
	renewals := i.ledger.Changed(ledger.Secrets, ledger.Renewal)
	i.takeRenewal()
	for {
		roster := i.ledger.Changed(ledger.Expelled, ledger.Site)
		if err := i.standing(); err != nil {
			return err
		}
		select {
		case <-roster:
		case <-renewals:
			renewals = i.ledger.Changed(ledger.Secrets, ledger.Renewal)
			i.takeRenewal()
		case err := <-i.refused:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}
