package ledger

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type trust struct{ own secret.Credential }

func (t trust) Accepts(a secret.Authority) bool { return a == t.own.Authority }
func (t trust) Own() secret.Credential          { return t.own }

func member(ring secret.Ring, site dht.Site) secret.Credential {
	return sure(sure(ring.Invite(site, time.Now().Add(time.Hour), secret.Ask)).Accept())[0]
}

func trusting(own secret.Credential) *Ledger {
	l := sure(Open(nil))
	l.SetTrust(trust{own})
	return l
}

// forge signs what the signer's own node would refuse to.
func forge(by secret.Credential, kind Kind, name string) Entry {
	e := Entry{Kind: kind, Name: name, Value: "forged"}.stamped(time.Now(), Entry{})
	e.Proof = by.Sign(e.signed())
	return e
}

func TestEveryNodeChecksWhoMadeAChange(t *testing.T) {
	ring := secret.Ring{secret.New()}
	token := func(ring secret.Ring, roles secret.Roles, zone dht.Vertex, life time.Duration) secret.Credential {
		claims := secret.Claims{Roles: roles, Zone: zone, MaxClass: "bulk", Expires: time.Now().Add(life)}
		return sure(ring.IssueToken(claims)).Credential
	}
	site, admin := member(ring, "jp/a"), token(ring, secret.Administer, "", time.Hour)
	local := token(ring, secret.Administer, "jp", time.Hour)
	altered, unsigned := forge(admin, Alert, "x"), forge(admin, Alert, "x")
	altered.Value, unsigned.Proof = "another", ""

	refused := map[string]Entry{
		"altered":                        altered,
		"a note under a setting's key":   {Kind: Expelled + "/jp", Name: "a", Version: 1},
		"a note that none could replace": {Kind: Doubted, Name: "a", Version: math.MaxUint64},
		"unsigned":                       unsigned,
		"another site's place":           forge(site, Site, "jp/b"),
		"a reader's":                     forge(token(ring, secret.Read|secret.Ask|secret.Record, "", time.Hour), Alert, "x"),
		"an expired token's":             forge(token(ring, secret.Administer, "", -time.Hour), Alert, "x"),
		"another cluster's":              forge(token(secret.Ring{secret.New()}, secret.Administer, "", time.Hour), Alert, "x"),
		"a loan's":                       forge(sure(admin.Lend(secret.Administer, "x", time.Now().Add(time.Hour))), Alert, "x"),
		"beyond its zone":                forge(local, Expelled, "us/a"),
		"for all zones":                  forge(local, Metric, "jp"),
		"a token's new secrets":          forge(admin, Secrets, "x"),
	}
	for _, kind := range settings {
		refused["a site's "+string(kind)] = forge(site, kind, "jp/a")
	}
	for name, e := range refused {
		if l := trusting(member(ring, "us/c")); len(l.Merge(l.Cluster(), []Entry{e})) > 0 {
			t.Errorf("%s was taken", name)
		}
	}
	for _, e := range []Entry{forge(site, Site, "jp/a"), forge(admin, Alert, "x"), forge(local, Expelled, "jp/a")} {
		if l := trusting(member(ring, "us/c")); len(l.Merge(l.Cluster(), []Entry{e})) == 0 {
			t.Errorf("%s was refused", e.Key())
		}
	}
	if err := trusting(site).Put(Metric, "m", ""); !errors.Is(err, ErrForbidden) {
		t.Errorf("a site's own write gave %v", err)
	}
}

func TestAForgedProfileCostsNoRoster(t *testing.T) {
	ring := secret.Ring{secret.New()}
	l := trusting(member(ring, "a"))
	admin := sure(ring.NewToken(time.Now().Add(time.Hour), "bulk", secret.Administer)).Credential
	l.Merge(l.Cluster(), []Entry{forge(member(ring, "down"), Site, "down"), forge(admin, Alert, "x")})
	moved := Entry{Kind: Former, Name: l.Cluster().String(), Version: 1, Value: withSettings}
	thief := Entry{Kind: Site, Name: "thief", Version: 1, Value: "192.0.2.1:7401"}
	l.Follow(l.Profile(false), Profile{Cluster: 1, Settled: true, Entries: []Entry{moved, thief}})
	if !l.Has(Site, "down") {
		t.Error("a site that is down has gone from the roster")
	}
}

func TestOnlyALaterInvitationTakesASitesPlace(t *testing.T) {
	ring := secret.Ring{secret.New()}
	invitation := sure(ring.Invite("a", time.Now().Add(time.Hour), 0))
	first, twin := sure(invitation.Accept())[0], sure(invitation.Accept())[0]
	later, l := member(ring, "a"), trusting(member(ring, "b"))
	for i, step := range []struct{ signer, stands secret.Credential }{{first, first}, {twin, first}, {later, later}, {first, later}} {
		l.Merge(l.Cluster(), []Entry{forge(step.signer, Site, "a")})
		if enrolled, _ := l.Signer(Site, "a"); enrolled.Key != step.stands.Key {
			t.Errorf("after step %d the wrong key is enrolled", i)
		}
	}
}
