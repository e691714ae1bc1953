// Package identity knows who a node is, and whom it admits. It owns the node's secret, invitation
// and identity files, and the ledger's entries about revoked sites and trusted secrets. It opens
// no connection: package secure shows its papers, and asks it about those of others.
//
// A node gets its papers in one of two ways. If it holds the secret, it certifies a new key in each
// run. Otherwise it makes a key once, certifies that with its invitation, and keeps both in its data
// folder. Either way it then signs its site's entry on the roster, and that is its enrolment: from
// then on the cluster knows the site by that key, and refuses another from the same invitation.
package identity

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/config/setting"
)

// Config names a node's files.
type Config struct {
	Site           dht.Site
	SecretFile     string
	InvitationFile string
	Data           string // the folder in which an invited node keeps its papers
	Log            *slog.Logger
}

// An Identity is one node's. It is safe for concurrent use.
type Identity struct {
	config  Config
	key     secret.Key // of a node that holds the secret
	current atomic.Pointer[Version]
	ledger  *ledger.Ledger
	// onTrial is set until another node has accepted papers that are new.
	onTrial  atomic.Bool
	refused  chan error // holds the first refusal that ends the node
	renewing sync.Mutex // held to change an invited node's current
}

// A Version is what a node shows and trusts, until its secrets change. It is never changed.
type Version struct {
	Papers  secret.Papers
	Trusted []secret.Authority
	Ring    secret.Ring // empty at an invited node
}

// Accepts reports whether a secret is trusted.
func (v *Version) Accepts(a secret.Authority) bool { return slices.Contains(v.Trusted, a) }

// Read reads the files, and writes none. It returns nil for a node with no credential.
func Read(config Config) (*Identity, error) {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	i := &Identity{config: config, key: secret.NewKey(), refused: make(chan error, 1)}
	switch {
	case config.SecretFile != "" && config.InvitationFile != "":
		return nil, setting.Errorf("invitation-file",
			"an invited node needs no secret; take out --secret-file, and delete that file from this machine")
	case config.SecretFile != "":
		if err := i.ReadSecrets(); err != nil {
			return nil, setting.Blame("secret-file", err)
		}
	case config.InvitationFile != "" || isStored(config.Data):
		if err := i.readInvited(); err != nil {
			return nil, setting.Blame("invitation-file", err)
		}
	default:
		return nil, nil
	}
	return i, nil
}

// Enrol stores papers that are new, and has the ledger sign and check. It must come before
// the ledger or the identity is shared with other goroutines.
func (i *Identity) Enrol(l *ledger.Ledger) error {
	if i == nil {
		return nil
	}
	i.ledger = l
	l.SetTrust(i)
	if err := i.standing(); err != nil {
		return err
	}
	i.vouch()
	i.takeRenewal()
	return i.storeOnTrial()
}

// Current is what the node shows and trusts now.
func (i *Identity) Current() *Version { return i.current.Load() }

// Accepts reports whether the node trusts a secret.
func (i *Identity) Accepts(a secret.Authority) bool { return i.Current().Accepts(a) }

// Own is what the node signs with.
func (i *Identity) Own() secret.Credential { return i.Current().Papers[0] }

// SecretFile is empty at an invited node.
func (i *Identity) SecretFile() string { return i.config.SecretFile }

// ReadSecrets takes up the secret file, if it has changed.
func (i *Identity) ReadSecrets() error {
	ring, err := secret.ReadRing(i.config.SecretFile)
	if err != nil {
		return err
	}
	old := i.Current()
	if old != nil && slices.Equal(old.Trusted, ring.Authorities()) {
		return nil
	}
	papers, err := ring.Certify(i.key, i.config.Site)
	if err != nil {
		return err
	}
	i.current.Store(&Version{Papers: papers, Trusted: ring.Authorities(), Ring: ring})
	i.config.Log.Info("read the secrets", "uses", ring[0].String(), "accepts", fmt.Sprint(ring))
	if old == nil {
		return nil
	}
	if !ring.Accepts(old.Trusted[0]) {
		i.config.Log.Warn("the secret that was in use is gone, so nodes that still use it are cut off; " +
			"give them the same file")
	}
	// A file that has nothing of the last one may be another cluster's, put here by mistake.
	if slices.ContainsFunc(old.Trusted, ring.Accepts) {
		if err := i.renewAll(ring); err != nil {
			i.config.Log.Error("cannot renew the invited sites' certificates", "cause", err)
		}
	}
	i.vouch()
	return nil
}

// vouch has a node that holds the secret sign what it stored before there were proofs, or under a secret since dropped.
func (i *Identity) vouch() {
	ring := i.Current().Ring
	if len(ring) == 0 {
		return
	}
	steward, err := ring.Steward()
	if err != nil {
		i.config.Log.Error("cannot sign the stored settings", "cause", err)
	} else if count := i.ledger.Vouch(steward); count > 0 {
		i.config.Log.Info("signed the stored settings and sites that had no valid signature", "entries", count)
	}
}
