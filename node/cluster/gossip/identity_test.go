package gossip

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func (l *lab) save(credential interface{ Reveal() string }) string {
	path := filepath.Join(l.TempDir(), "credential")
	l.must(os.WriteFile(path, []byte(credential.Reveal()), 0o600))
	return path
}

func (l *lab) newSecret() (secret.Ring, string) {
	ring := secret.Ring{secret.New()}
	return ring, l.save(ring[0])
}

// invited starts a cluster in which no node holds the secret, and returns an administrator's credential.
func (l *lab) invited(sites ...dht.Site) ([]*labNode, secret.Credential) {
	ring, _ := l.newSecret()
	var nodes []*labNode
	for _, site := range sites {
		invitation, err := ring.Invite(site, time.Now().Add(time.Hour), 0)
		l.must(err)
		n := l.node(site, true)
		n.files.InvitationFile, n.refusal = l.save(invitation), make(chan error, 2)
		nodes = append(nodes, n.start(nodes[:min(1, len(nodes))]...))
	}
	l.await(metrics{}, nodes...)
	token, err := ring.NewToken(time.Now().Add(time.Hour), "bulk", secret.Administer)
	l.must(err)
	return nodes, token.Credential
}

func (n *labNode) revoke(by secret.Credential, site dht.Site) {
	_, err := n.WriteAll(by, identity.Expel(n.Ledger, site))
	n.lab.must(err)
}

func TestAnotherSecretGetsNothing(t *testing.T) {
	inLab(t, func(l *lab) {
		a, stranger, bare := l.node("a", false), l.node("b", false), l.node("c", false)
		_, a.files.SecretFile = l.newSecret()
		_, stranger.files.SecretFile = l.newSecret()
		a.start().set("m", "a")
		stranger.start(a)
		bare.start(a)
		time.Sleep(time.Minute)
		if fault := differs(metrics{}, stranger) + differs(metrics{}, bare) + differs(metrics{"m": "a"}, a); fault != "" {
			l.Fatal(fault)
		}
		if stranger.logged("both need the same secret") != 1 {
			l.Error(stranger.log.String())
		}
	})
}

// The lab's nodes go on gossiping when their guard has told them to stop, as a thief's would.
func TestARevokedSiteIsShutOutAndNoOtherNotices(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes, admin := l.invited("a", "b", "c", "stolen")
		honest, stolen := nodes[:3], nodes[3]
		honest[0].revoke(admin, "stolen")
		time.Sleep(3 * time.Second)
		_, err := honest[1].WriteAll(admin, ledger.Entry{Kind: ledger.Metric, Name: "m", Value: "after"})
		l.must(err)
		l.must(stolen.Put(ledger.Doubted, "a", "a rumour"))
		for range 60 {
			for _, n := range honest {
				if absent := n.Membership().Absent; len(absent) != 1 || absent["stolen"] != Revoked || n.Has(ledger.Doubted, "a") {
					l.Fatalf("%s lacks %v, or has heard from the stolen node", n.site, absent)
				}
			}
			time.Sleep(time.Second)
		}
		if stolen.Has(ledger.Metric, "m") || !honest[2].Has(ledger.Metric, "m") || len(stolen.refusal) != 1 {
			l.Errorf("the stolen node has heard of a change, or not of its revocation: %s", &stolen.log)
		}
	})
}

func TestANodeThatWasCutOffHearsOfARevocationBeforeItTrustsTheSite(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes, admin := l.invited("a", "cut", "stolen")
		a, cut, stolen := nodes[0], nodes[1], nodes[2]
		l.part(cut)
		time.Sleep(time.Minute)
		cut.Membership()
		l.part(a) // so that the stolen node does not hear either
		a.revoke(admin, "stolen")
		l.must(stolen.Put(ledger.Doubted, "a", "a rumour"))
		l.part()
		if stolen.exchange(cut.address, false) == nil || cut.Has(ledger.Doubted, "a") || !identity.Revoked(cut.Ledger, "stolen") {
			l.Error("it has let the site in")
		}
	})
}

func TestANodeThatCrashedIsNoRivalOfItself(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes, _ := l.invited("a", "b")
		l.part(nodes[1]) // so that its farewell is lost
		nodes[1].stop()
		l.part()
		nodes[1].start(nodes[0])
		l.await(metrics{}, nodes...)
		if len(nodes[1].refusal) > 0 {
			l.Error(<-nodes[1].refusal)
		}
	})
}

func TestALostRumourOfARevocationIsMadeUpForWithinSeconds(t *testing.T) {
	inLab(t, func(l *lab) {
		nodes, admin := l.invited("a", "b", "c")
		time.Sleep(2 * time.Minute)
		apart, err := ledger.Open(nil)
		l.must(err)
		apart.SetTrust(nodes[0].guard.Identity())
		_, err = apart.WriteAll(admin, identity.Expel(apart, "stolen"))
		l.must(err)
		nodes[0].Merge(nodes[0].Cluster(), apart.All()) // which spreads nothing
		time.Sleep(3 * time.Second)
		if !nodes[1].Has(ledger.Expelled, "stolen") || !nodes[2].Has(ledger.Expelled, "stolen") {
			l.Error("some node has not heard")
		}
	})
}
