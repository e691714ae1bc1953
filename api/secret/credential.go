package secret

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// A Key is a private key.
type Key struct{ private func() ed25519.PrivateKey }

// A PublicKey is the half of a Key that is in its certificate.
type PublicKey [ed25519.PublicKeySize]byte

// NewKey returns a random key.
func NewKey() Key { return keyOf(random(ed25519.SeedSize)) }

func keyOf(seed []byte) Key {
	private := ed25519.NewKeyFromSeed(seed)
	return Key{func() ed25519.PrivateKey { return private }}
}

func (k Key) public() PublicKey { return PublicKey(k.private().Public().(ed25519.PublicKey)) }

// A Credential is a key with the X.509 certificates that lead from it to a secret.
// Tokens, invitations and the identities of sites are all made of these.
type Credential struct {
	Claims
	chain [][]byte // leaf first
	key   Key
}

// CanSign is false for the zero Credential.
func (c Credential) CanSign() bool { return len(c.chain) > 0 }

// newCredential checks a chain, and that it is the key's.
func newCredential(key Key, chain []*x509.Certificate) (Credential, error) {
	claims, err := verify(chain)
	if err != nil || claims.Key != key.public() {
		return Credential{}, errBadChain
	}
	c := Credential{Claims: claims, key: key}
	for _, certificate := range chain {
		c.chain = append(c.chain, certificate.Raw)
	}
	return c, nil
}

// never is RFC 5280's end for a certificate that has none.
var never = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// template is the certificate of some claims. Its subject is no site's name, so that
// a node which reads no claims refuses it.
func template(kind Kind, c Claims) *x509.Certificate {
	serial, _ := new(big.Int).SetString(cmp.Or(c.ID, "1"), 16)
	return &x509.Certificate{
		SerialNumber: serial,
		Subject:      pkix.Name{CommonName: "Treeline " + string(kind)},
		URIs:         []*url.URL{c.uri(kind)},
		NotBefore:    time.Unix(0, 0), // whatever any clock says
		NotAfter:     cmp.Or(c.Expires, c.JoinBy, never),
	}
}

func holderTemplate(site dht.Site) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Treeline"}, CommonName: string(site)},
		DNSNames:  []string{ServerName},
		NotBefore: time.Unix(0, 0), NotAfter: never,
	}
}

func sign(template, issuer *x509.Certificate, key PublicKey, signer ed25519.PrivateKey) ([]byte, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer, ed25519.PublicKey(key[:]), signer)
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate: %w", err)
	}
	return certificate, nil
}

// certify makes the certificate at the top of a chain, which names its authority.
func (s Secret) certify(template *x509.Certificate, key PublicKey) ([]byte, error) {
	issuer := &x509.Certificate{Subject: pkix.Name{CommonName: s.String()}, SubjectKeyId: s.authority[:]}
	return sign(template, issuer, key, s.signer())
}

// issue makes a credential that is one certificate long.
func (s Secret) issue(template *x509.Certificate, key Key) (Credential, error) {
	certificate, err := s.certify(template, key.public())
	if err != nil {
		return Credential{}, err
	}
	return assemble(key, certificate)
}

// extend makes a credential for another key, beneath this one.
func (c Credential) extend(template *x509.Certificate, key Key) (Credential, error) {
	if !c.CanSign() {
		return Credential{}, errors.New("this credential has no key to sign with")
	}
	issuer, err := x509.ParseCertificate(c.chain[0])
	if err != nil {
		return Credential{}, err
	}
	certificate, err := sign(template, issuer, key.public(), c.key.private())
	if err != nil {
		return Credential{}, err
	}
	return assemble(key, slices.Concat(certificate, slices.Concat(c.chain...)))
}

func assemble(key Key, certificates []byte) (Credential, error) {
	chain, err := x509.ParseCertificates(certificates)
	if err != nil {
		return Credential{}, errBadChain
	}
	return newCredential(key, chain)
}

// Lend passes some of the credential's roles on, for one purpose and until a time. The loan has
// a key of its own, so it can be handed to another process, which can lend it further.
func (c Credential) Lend(roles Roles, scope string, expires time.Time) (Credential, error) {
	return c.extend(template(loan, Claims{Roles: roles, Scopes: []string{scope}, Expires: expires}), NewKey())
}

// Pack gives the credential as bytes, with its key.
func (c Credential) Pack() []byte {
	return slices.Concat(c.key.private().Seed(), slices.Concat(c.chain...))
}

// Unpack reads what Pack wrote. The caller must judge its Authority.
func Unpack(data []byte) (Credential, error) {
	if len(data) < ed25519.SeedSize {
		return Credential{}, errBadChain
	}
	return assemble(keyOf(data[:ed25519.SeedSize]), data[ed25519.SeedSize:])
}

// Steward is the credential with which a node that holds the secret vouches for what it stored
// before. It is the same at every such node, and so are its signatures.
func (r Ring) Steward() (Credential, error) {
	steward := holderTemplate("")
	steward.SerialNumber = big.NewInt(1)
	return r[0].issue(steward, keyOf(r[0].derive("steward")))
}
