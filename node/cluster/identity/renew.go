package identity

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Renewal. A site's certificate lasts as long as the secret behind it, since no node need hold that
// secret to sign another. When the secrets change, whoever holds them writes two things in the ledger:
// which ones to trust, and a certificate from each for every invited site's key. A node that holds
// them does so when its file changes, and "treeline sites renew" where none does. Each site then takes
// up its own, stores it, and signs its entry on the roster anew.

// MaxDue is the most sites that one call of Renew lists.
const MaxDue = 2000

// Renew writes which secrets to trust, and some sites' certificates from them. It returns the proofs by
// which other sites are enrolled that still lack those, and the number of all invited sites.
func (i *Identity) Renew(
	by secret.Credential, trusted []secret.Authority, certificates map[string][]byte,
) (due []secret.Proof, invited int, err error) {
	members := i.members()
	entries := i.trustChanges(trusted, members)
	for site, renewal := range certificates {
		entries = append(entries, ledger.Entry{Kind: ledger.Renewal, Name: site, Value: encoding.EncodeToString(renewal)})
	}
	if _, err := i.ledger.WriteAll(by, entries...); err != nil {
		return nil, 0, err
	}
	for _, member := range members {
		if len(due) < MaxDue && !i.isRenewed(member, trusted) {
			due = append(due, i.ledger.Entry(ledger.Site, string(member.Site)).Proof)
		}
	}
	i.takeRenewal()
	i.ledger.Vouch(by) // for what was signed under a secret that has now gone
	return due, len(members), nil
}

var encoding = base64.RawStdEncoding

// members lists the invited sites that are in good standing.
func (i *Identity) members() (members []secret.Claims) {
	for site := range i.ledger.List(ledger.Site) {
		enrolled, _ := i.ledger.Signer(ledger.Site, site)
		if enrolled.Kind == secret.Member && enrolled.Site == dht.Site(site) && !expelled(i.ledger, enrolled) {
			members = append(members, enrolled)
		}
	}
	return members
}

func nameOf(a secret.Authority) string { return hex.EncodeToString(a[:]) }

// trustChanges gives the entries that make these the only secrets to trust.
func (i *Identity) trustChanges(trusted []secret.Authority, members []secret.Claims) (entries []ledger.Entry) {
	others := i.ledger.List(ledger.Secrets)
	for _, member := range members {
		if name := nameOf(member.Authority); !i.ledger.Entry(ledger.Secrets, name).Deleted {
			others[name] = ""
		}
	}
	for _, authority := range trusted {
		delete(others, nameOf(authority))
		if !i.ledger.Has(ledger.Secrets, nameOf(authority)) {
			entries = append(entries, ledger.Entry{Kind: ledger.Secrets, Name: nameOf(authority)})
		}
	}
	for name := range others {
		entries = append(entries, ledger.Entry{Kind: ledger.Secrets, Name: name, Deleted: true})
	}
	return entries
}

func (i *Identity) renewalOf(site dht.Site) []byte {
	value, _ := i.ledger.Get(ledger.Renewal, string(site))
	certificates, _ := encoding.DecodeString(value) // what is none has no certificates
	return certificates
}

// isRenewed reports whether a site has certificates from all these secrets, in their order.
// It drops any others by itself.
func (i *Identity) isRenewed(member secret.Claims, trusted []secret.Authority) bool {
	certificates, _ := x509.ParseCertificates(i.renewalOf(member.Site))
	shown, err := secret.Identify(certificates)
	if err != nil || shown[0].Key != member.Key {
		shown = []secret.Claims{member}
	}
	shown = slices.DeleteFunc(shown, func(c secret.Claims) bool { return !slices.Contains(trusted, c.Authority) })
	return slices.EqualFunc(shown, trusted, func(c secret.Claims, a secret.Authority) bool { return c.Authority == a })
}

// renewAll is "treeline sites renew", by a node that holds the secrets.
func (i *Identity) renewAll(ring secret.Ring) error {
	if len(i.members()) == 0 {
		return nil
	}
	steward, err := ring.Steward()
	if err != nil {
		return err
	}
	return ring.RenewAll(func(certificates map[string][]byte) ([]secret.Proof, error) {
		due, _, err := i.Renew(steward, ring.Authorities(), certificates)
		return due, err
	})
}

// takeRenewal brings an invited node's papers, and whom it trusts, in line with the ledger.
func (i *Identity) takeRenewal() {
	i.renewing.Lock()
	defer i.renewing.Unlock()
	old := i.Current()
	if len(old.Ring) > 0 {
		return
	}
	papers, err := old.Papers.Renewed(i.renewalOf(i.config.Site))
	if err != nil || papers[0].Site != i.config.Site {
		papers = old.Papers // it has none, or only its forerunner's
	}
	isDropped := func(c secret.Credential) bool { return i.ledger.Entry(ledger.Secrets, nameOf(c.Authority)).Deleted }
	papers = slices.DeleteFunc(slices.Clone(papers), isDropped)
	if len(papers) == 0 {
		return // the others refuse it, and say why
	}
	trusted := papers.Authorities()
	for _, e := range i.ledger.Entries(ledger.Secrets) {
		key, err := hex.DecodeString(e.Name)
		isKey := err == nil && len(key) == len(secret.Authority{})
		if isKey && !e.Deleted && !slices.Contains(trusted, secret.Authority(key)) {
			trusted = append(trusted, secret.Authority(key))
		}
	}
	renewed := !slices.Equal(papers.Authorities(), old.Papers.Authorities())
	if !renewed && slices.Equal(trusted, old.Trusted) {
		return
	}
	i.current.Store(&Version{Papers: papers, Trusted: trusted})
	if renewed {
		i.keepRenewed(papers)
	}
}

func (i *Identity) keepRenewed(papers secret.Papers) {
	name := FileName
	if i.onTrial.Load() {
		name = trialName
	}
	err := secret.WritePapers(i.path(name), papers)
	if address, enrolled := i.ledger.Get(ledger.Site, string(i.config.Site)); enrolled && err == nil {
		err = i.ledger.Put(ledger.Site, string(i.config.Site), address)
	}
	if err != nil {
		i.config.Log.Error("cannot keep the site's renewed certificates", "cause", err)
		return
	}
	i.config.Log.Info("renewed the site's certificates",
		"uses", papers[0].Authority.String(), "accepts", fmt.Sprint(papers.Authorities()))
}
