package secret

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// ServerName is the TLS name by which a client asks for the cluster's own
// certificates. No host can have it.
const ServerName = "cluster.treeline.invalid"

// ErrStranger says that the other end of a connection shares no secret with this one.
var ErrStranger = errors.New("it does not hold this cluster's secret")

// A Key is the private key of one process. It is never stored.
type Key struct{ private func() ed25519.PrivateKey }

// NewKey returns a random key.
func NewKey() Key {
	private := ed25519.NewKeyFromSeed(random(ed25519.SeedSize))
	return Key{func() ed25519.PrivateKey { return private }}
}

// Certify returns one certificate for the key from each secret, so that two ends
// trust each other if they share any. A node names its site; a client has none.
func (r Ring) Certify(key Key, site dht.Site) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"Treeline"}, CommonName: string(site)},
		DNSNames:    []string{ServerName},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		// A certificate lasts as long as its secret, whatever any clock says.
		NotBefore: time.Unix(0, 0),
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
	chain := &tls.Certificate{PrivateKey: key.private()}
	for _, s := range r {
		name := pkix.Name{CommonName: "Treeline secret " + s.String()}
		issuer := &x509.Certificate{Subject: name, SubjectKeyId: s.authority[:]}
		certificate, err := x509.CreateCertificate(rand.Reader, template, issuer, key.private().Public(), s.signer())
		if err != nil {
			return nil, fmt.Errorf("cannot make a certificate: %w", err)
		}
		chain.Certificate = append(chain.Certificate, certificate)
	}
	return chain, nil
}

// An Identity is the process at the other end of a connection.
type Identity struct {
	Site dht.Site // empty for a client
	Key  [ed25519.PublicKeySize]byte
}

// Identify reads the certificates of a finished handshake. It returns whose they
// are and the authorities that signed them, for the caller to judge: anyone can
// make up an authority.
func Identify(chain []*x509.Certificate) (Identity, []Authority, error) {
	if len(chain) == 0 || len(chain) > MaxRing {
		return Identity{}, nil, ErrStranger
	}
	// The handshake proves the first key only, so all must have it.
	key, ok := chain[0].PublicKey.(ed25519.PublicKey)
	site := dht.Site(chain[0].Subject.CommonName)
	if !ok || site != "" && !site.Valid() {
		return Identity{}, nil, ErrStranger
	}
	var authorities []Authority
	for _, c := range chain {
		if !key.Equal(c.PublicKey) || c.Subject.CommonName != string(site) || len(c.AuthorityKeyId) != len(Authority{}) ||
			!ed25519.Verify(c.AuthorityKeyId, c.RawTBSCertificate, c.Signature) {
			return Identity{}, nil, ErrStranger
		}
		authorities = append(authorities, Authority(c.AuthorityKeyId))
	}
	return Identity{site, [ed25519.PublicKeySize]byte(key)}, authorities, nil
}

// ClientTLS accepts only a node that one of the trusted authorities certifies:
// that of the given site, or any if that is empty. The bearer of a token has no
// certificate of its own.
func ClientTLS(own *tls.Certificate, trusted []Authority, site dht.Site) *tls.Config {
	isTrusted := func(a Authority) bool { return slices.Contains(trusted, a) }
	config := &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: ServerName,
		NextProtos: []string{"h2"},
		// The usual check is of host names and dates. VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			node, authorities, err := Identify(state.PeerCertificates)
			switch {
			case err != nil, node.Site == "", !slices.ContainsFunc(authorities, isTrusted):
				return ErrStranger
			case site != "" && node.Site != site:
				return fmt.Errorf("the node there is %s, not %s", node.Site, site)
			}
			return nil
		},
	}
	if own != nil {
		config.Certificates = []tls.Certificate{*own}
	}
	return config
}
