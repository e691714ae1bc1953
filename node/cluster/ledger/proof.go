package ledger

import (
	"errors"
	"fmt"
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

// Proofs. In a cluster with a secret, a setting is signed by whoever made it, and a site's place on
// the roster by the site. Every node checks each such entry before it takes it, so it does not
// matter who carried it. The other kinds are notes: what nodes say of how things stand. They have
// no proof, and a share of the ledger that they cannot exceed.
//
// Whether an entry is valid depends only on itself and on the secrets that a node trusts. So a
// change outlasts the token that made it, and nodes agree in whatever order they hear of both.
//
// An entry in a node's own store was checked when it came, or is from before there were proofs.
// If its proof is not, or no longer, good, then Vouch signs the same version anew.

// A Trust is a node's credentials, as its ledger needs them. They may change at any time.
type Trust interface {
	// Accepts reports whether the node trusts a secret.
	Accepts(secret.Authority) bool
	// Own is what the node signs with.
	Own() secret.Credential
}

// farthestYears is how far ahead an entry may be dated, which no wrong clock reaches.
const farthestYears = 10_000

// ErrForbidden marks the error of a change that its maker may not make.
var ErrForbidden = errors.New("not allowed")

// SetTrust makes the ledger sign and check. It must come before the ledger is shared with other goroutines.
func (l *Ledger) SetTrust(trust Trust) { l.trust = trust }

func (k Kind) needsProof() bool { return k == Site || k.isSetting() }

// signed is what a proof covers: all but itself.
func (e Entry) signed() []byte {
	head := fmt.Appendf(nil, "%q %q %d %d %t %q %d ", e.Kind, e.Name, e.Version, e.Written, e.Deleted, e.Writer, e.Past)
	return append(head, e.Value...)
}

// permits says why a credential cannot sign the entry, or returns nil.
func (e Entry) permits(by secret.Claims) error {
	ofOneSite := e.Kind == Site || e.Kind == Retired || e.Kind == Expelled
	switch at := time.UnixMicro(int64(e.time())); {
	case len(by.Scopes) > 0, by.Kind == secret.Invited:
		return fmt.Errorf("%w: a loan or an invitation signs no change", ErrForbidden)
	case e.Kind == Site && e.Name == string(by.Site):
		return nil
	case !by.Roles.Has(secret.Administer):
		return fmt.Errorf("%w: %s lacks the role administer", ErrForbidden, by)
	case (e.Kind == Secrets || e.Kind == Renewal) && !by.Roles.Has(secret.Rotate):
		return fmt.Errorf("%w: only the secret itself can be used to replace it", ErrForbidden)
	case by.Zone != "" && (!ofOneSite || !by.Covers(e.Name)):
		return fmt.Errorf("%w: %s is limited to the zone %s, and this change reaches beyond it", ErrForbidden, by, by.Zone)
	case by.Expired(at):
		return fmt.Errorf("%w: %s expired at %s, and the cluster's time is %s",
			ErrForbidden, by, by.Expires.Format(time.RFC3339), at.UTC().Format(time.RFC3339))
	}
	return nil
}

// sign gives an entry its proof, if it needs one. With no credential, that is the node's own.
func (l *Ledger) sign(e Entry, by secret.Credential) (Entry, error) {
	if l.trust == nil || !e.Kind.needsProof() {
		return e, nil
	}
	if !by.CanSign() {
		by = l.trust.Own()
	}
	if err := e.permits(by.Claims); err != nil {
		return e, err
	}
	e.Proof = by.Sign(e.signed())
	return e, nil
}

// check says why an entry from another node cannot be believed, or returns nil.
func (l *Ledger) check(e Entry) error {
	if e.Version > uint64(l.owner.Now().AddDate(farthestYears, 0, 0).UnixMicro()) {
		return errors.New("it is dated so late that no other could replace it")
	}
	if l.trust == nil || !e.Kind.needsProof() {
		return nil
	}
	signer, err := e.Proof.Verify(e.signed())
	switch {
	case err != nil:
		return err
	case !l.trust.Accepts(signer.Authority):
		return fmt.Errorf("it is signed under secret %s, which this node does not trust", signer.Authority)
	}
	return e.permits(signer)
}

// isProven reports whether other nodes would take the entry that the ledger holds under a key.
func (l *Ledger) isProven(key string) bool {
	signer, signed := l.signers[key]
	return l.trust == nil || signed && l.trust.Accepts(signer.Authority)
}

// isOwn reports whether a held entry has a proof like the one that this node would give it now.
func (l *Ledger) isOwn(e Entry) bool {
	if l.trust == nil || !e.Kind.needsProof() {
		return true
	}
	signer, own := l.signers[e.Key()], l.trust.Own()
	// A node that holds the secret has a new key in each run.
	sameKey := signer.Key == own.Key || own.Kind == secret.Holder
	return sameKey && signer.Kind == own.Kind && signer.Site == own.Site && signer.Authority == own.Authority
}

// supersedes reports whether an entry is to replace the held one, if its proof is good.
func (l *Ledger) supersedes(e, held Entry) bool {
	if e.Kind == Site && l.trust != nil && e.Proof != held.Proof {
		// Between two invited keys of a site, dates are no guide, since each sets its own.
		enrolled := l.signers[held.Key()]
		comer, _ := e.Proof.Signer()
		if enrolled.Kind == secret.Member && comer.Kind == secret.Member && comer.Key != enrolled.Key {
			return comer.Issued.After(enrolled.Issued)
		}
	}
	if e.beats(held) || held.beats(e) {
		return e.beats(held) && !e.disputes(held)
	}
	// Of two proofs of one version, a good one stands, and of those the greater.
	return e.Proof != "" && e.Proof != held.Proof && (!l.isProven(held.Key()) || e.Proof > held.Proof)
}

// Signer returns who signed an entry, if anybody. That of a Site entry is how the site is enrolled.
func (l *Ledger) Signer(kind Kind, name string) (secret.Claims, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	signer, signed := l.signers[Entry{Kind: kind, Name: name}.Key()]
	return signer, signed
}

// Vouch signs the entries that other nodes would not take, and returns how many it has signed.
func (l *Ledger) Vouch(by secret.Credential) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := 0
	for key, e := range l.entries {
		if !e.Kind.needsProof() || l.isProven(key) {
			continue
		}
		if signed, err := l.sign(e, by); err == nil && l.set(signed) == nil {
			l.unspread = append(l.unspread, signed)
			count++
		}
	}
	return count
}

// Suggest takes a setting of the node's own making, at the version that it has. It reports whether it stands.
func (l *Ledger) Suggest(e Entry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	signed, err := l.sign(e, secret.Credential{})
	return err == nil && l.take(signed)
}

// logChange tells who made a setting. It leaves the value out, since an alert's holds its receiver's URL.
func (l *Ledger) logChange(e Entry) {
	if !e.Kind.isSetting() {
		return
	}
	facts := []any{"kind", e.Kind, "name", e.Name, "change", e.describe()}
	if signer, err := e.Proof.Signer(); err == nil {
		facts = append(facts, "by", signer.String())
	}
	l.owner.Log.Info("a setting has changed", facts...)
}
