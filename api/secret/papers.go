package secret

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/dht"
)

// Papers are the credentials of one key, one from each secret and at least one.
// So two ends trust each other if they have any secret in common.
type Papers []Credential

// Certify gives the papers of a process that holds the ring. A node names its site; a client has none.
func (r Ring) Certify(key Key, site dht.Site) (Papers, error) {
	return r.issueAll(holderTemplate(site), key)
}

func (r Ring) issueAll(template *x509.Certificate, key Key) (Papers, error) {
	var papers Papers
	for _, s := range r {
		credential, err := s.issue(template, key)
		if err != nil {
			return nil, err
		}
		papers = append(papers, credential)
	}
	return papers, nil
}

// Authorities lists the secrets that the papers rest on.
func (p Papers) Authorities() []Authority {
	var authorities []Authority
	for _, credential := range p {
		authorities = append(authorities, credential.Authority)
	}
	return authorities
}

// Certificate is the papers as TLS shows them: each chain after the other.
func (p Papers) Certificate() *tls.Certificate {
	certificate := &tls.Certificate{PrivateKey: p[0].key.private()}
	for _, credential := range p {
		certificate.Certificate = append(certificate.Certificate, credential.chain...)
	}
	return certificate
}

// Renewed gives the same key the certificates that Ring.RenewAll has made for it.
func (p Papers) Renewed(certificates []byte) (Papers, error) {
	return assemblePapers(p[0].key, certificates)
}

// Reveal returns a site's papers with their key, as a line of its file.
func (p Papers) Reveal() string { return identityForm.encode(p.pack()) }

// papersFormat is the first byte of an invitation, and of a site's stored papers.
const papersFormat = 1

func (p Papers) pack() []byte {
	return slices.Concat([]byte{papersFormat}, p[0].key.private().Seed(), slices.Concat(p.Certificate().Certificate...))
}

func (f form) parsePapers(text string, kind Kind) (Papers, error) {
	data, err := f.decode(text)
	if err != nil {
		return nil, err
	}
	const certificatesAt = 1 + ed25519.SeedSize
	if data[0] != papersFormat || len(data) < certificatesAt {
		return nil, fmt.Errorf("the %s has format %d, which this release does not read; run a later one", f.name, data[0])
	}
	papers, err := assemblePapers(keyOf(data[1:certificatesAt]), data[certificatesAt:])
	if err != nil || papers[0].Kind != kind {
		return nil, fmt.Errorf("the %s is damaged; start anew with %q", f.name, f.source)
	}
	return papers, nil
}

func assemblePapers(key Key, certificates []byte) (Papers, error) {
	all, err := x509.ParseCertificates(certificates)
	if err != nil {
		return nil, errBadChain
	}
	chains, err := split(all)
	if err != nil {
		return nil, err
	}
	var papers Papers
	for _, chain := range chains {
		credential, err := newCredential(key, chain)
		if err != nil {
			return nil, err
		}
		papers = append(papers, credential)
	}
	return papers, nil
}

// split parts the chains of some papers. Each ends with the certificate that names an authority.
func split(certificates []*x509.Certificate) ([][]*x509.Certificate, error) {
	namesAuthority := func(c *x509.Certificate) bool { return len(c.AuthorityKeyId) > 0 }
	var chains [][]*x509.Certificate
	for len(certificates) > 0 {
		length := slices.IndexFunc(certificates, namesAuthority) + 1
		if length == 0 || len(chains) == MaxRing {
			return nil, errBadChain
		}
		chains = append(chains, certificates[:length])
		certificates = certificates[length:]
	}
	if len(chains) == 0 {
		return nil, errBadChain
	}
	return chains, nil
}
