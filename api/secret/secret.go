// Package secret is a cluster's secret and all that follows from it: tokens, invitations, the
// papers that nodes show in TLS, and the proofs on changes. Each of those is a chain of X.509
// certificates that ends at the secret, so it takes only the secret's public half to check one.
//
// It owns their formats, touches only the files that it is named, and opens no connection.
// Whether a credential is revoked or used up is for the cluster to say.
//
// A Secret, Token or Invitation gives up its text only through Reveal. Printing, logging or
// encoding one shows a public name, and no error repeats what it was given.
package secret

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
)

const keySize = 32

// A Secret lets its holder invite sites, make tokens, and do all that those can.
type Secret struct {
	authority Authority
	key       func() []byte // a function, since reflection cannot see into one
}

// An Authority is the public half of a secret. It verifies certificates.
type Authority [ed25519.PublicKeySize]byte

// String is a short name by which people tell secrets apart.
func (a Authority) String() string { return hex.EncodeToString(a[:4]) }

// New returns a random secret.
func New() Secret { return fromKey(random(keySize)) }

// Parse reads what Reveal wrote.
func Parse(text string) (Secret, error) {
	key, err := secretForm.decode(text)
	if err != nil {
		return Secret{}, err
	}
	if len(key) != keySize {
		return Secret{}, errors.New("the secret is of a later release; run that")
	}
	return fromKey(key), nil
}

func fromKey(key []byte) Secret {
	s := Secret{key: func() []byte { return key }}
	s.authority = Authority(s.signer().Public().(ed25519.PublicKey))
	return s
}

// Reveal returns the secret as a line of its file.
func (s Secret) Reveal() string { return secretForm.encode(s.key()) }

// String names the secret without giving it away.
func (s Secret) String() string { return s.authority.String() }

func (s Secret) signer() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(s.derive("certificates")) }

func (s Secret) derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, s.key(), nil, "treeline v1 "+purpose, keySize)
	if err != nil {
		panic(err) // only for a size that HKDF cannot give
	}
	return key
}

func random(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// MaxRing is the most secrets in a Ring. A rotation needs two.
const MaxRing = 8

// A Ring is the secrets of one file, at least one. The first signs new tokens,
// and all are accepted.
type Ring []Secret

// Authorities returns the public half of each secret, in order.
func (r Ring) Authorities() []Authority {
	authorities := make([]Authority, len(r))
	for i, s := range r {
		authorities[i] = s.authority
	}
	return authorities
}

// Accepts reports whether the ring holds the secret of an authority.
func (r Ring) Accepts(a Authority) bool { return r.index(a) >= 0 }

func (r Ring) index(a Authority) int {
	return slices.IndexFunc(r, func(s Secret) bool { return s.authority == a })
}
