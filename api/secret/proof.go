package secret

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"slices"
)

// A Proof shows who signed a message: it is the bytes of a signature, and then of the signer's
// certificates. The empty Proof is none.
type Proof string

var (
	errNoProof  = errors.New("it is not signed")
	errBadProof = errors.New("its signature is wrong")
)

// signing keeps a signed message from passing for a certificate or a handshake.
var signing = &ed25519.Options{Context: "treeline proof"}

// Sign needs a credential that CanSign.
func (c Credential) Sign(message []byte) Proof {
	signature, err := c.key.private().Sign(nil, message, signing)
	if err != nil {
		panic(err) // only for options that Ed25519 lacks
	}
	return Proof(slices.Concat(signature, slices.Concat(c.chain...)))
}

func (p Proof) chain() ([]*x509.Certificate, error) {
	if len(p) < ed25519.SignatureSize {
		return nil, errNoProof
	}
	return x509.ParseCertificates([]byte(p[ed25519.SignatureSize:]))
}

// Verify returns who signed the message. The caller must judge their Authority.
func (p Proof) Verify(message []byte) (Claims, error) {
	signer, err := p.certified()
	if err != nil {
		return Claims{}, err
	}
	if ed25519.VerifyWithOptions(signer.Key[:], message, []byte(p[:ed25519.SignatureSize]), signing) != nil {
		return Claims{}, errBadProof
	}
	return signer, nil
}

// certified checks the certificates, and not the signature.
func (p Proof) certified() (Claims, error) {
	chain, err := p.chain()
	if err != nil {
		return Claims{}, err
	}
	return verify(chain)
}

// Signer reads a proof that has been verified before.
func (p Proof) Signer() (Claims, error) {
	chain, err := p.chain()
	if err != nil {
		return Claims{}, err
	}
	return claimsOf(chain)
}

// MarshalText gives the proof in base64.
func (p Proof) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(p)), nil
}

// UnmarshalText reads what MarshalText wrote.
func (p *Proof) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*p = Proof(data)
	return err
}
