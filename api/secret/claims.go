package secret

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/treeline-net/treeline/dht"
)

// A Kind says how a credential came about.
type Kind string

// The kinds. Each is a chain of certificates that begins with one signed by a secret.
const (
	Holder  Kind = "holder"     // made by whoever holds the secret, for their own process
	Bearer  Kind = "token"      // its key is in its text, so whoever has that may use it
	Invited Kind = "invitation" // good only for certifying the key of one site
	Member  Kind = "site"       // a site's own key, certified by its invitation or, once renewed, by a secret
	loan    Kind = "loan"       // the rights of the certificate above it, for one purpose
)

// maxChain has room for a loan at each level of the deepest tree.
const maxChain = 32

// Claims are what a credential says of itself. None of it is secret.
type Claims struct {
	Kind Kind
	ID   string   // of a token, or of a site's invitation
	Name string   // whom a token was made for, if its maker said
	Site dht.Site // empty for a client

	Issued  time.Time // of an invitation; a site's later one replaces the earlier
	JoinBy  time.Time // until when an invitation can be taken up; zero once the site is renewed
	Expires time.Time // zero for never

	MaxClass string // the highest query class that it may claim; empty for any
	Roles    Roles
	Zone     dht.Vertex // the only one in which it has them; empty for all
	// Scopes has the purpose of each loan by which the rights were passed on, first to last.
	// Whoever accepts a credential with any must check that they all allow what is asked.
	Scopes []string

	Key       PublicKey
	Authority Authority // of the secret at the top of its chain
}

// String says who it is, for messages and logs.
func (c Claims) String() string {
	switch {
	case c.Site != "":
		return "site " + string(c.Site)
	case c.Kind == Holder:
		return "secret " + c.Authority.String()
	case c.Name != "":
		return fmt.Sprintf("token %s (%s)", c.ID, c.Name)
	}
	return "token " + c.ID
}

// Expired reports whether the credential has ended by a time.
func (c Claims) Expired(at time.Time) bool { return !c.Expires.IsZero() && !at.Before(c.Expires) }

// Covers reports whether a site or zone lies within the credential's zone.
func (c Claims) Covers(name string) bool {
	return c.Zone == "" || c.Zone.MayHold(dht.Site(name))
}

// uri holds the claims for which X.509 has no field, as in treeline:token?roles=read.
func (c Claims) uri(kind Kind) *url.URL {
	values := url.Values{}
	set := func(name, value string) {
		if value != "" {
			values.Set(name, value)
		}
	}
	set("name", c.Name)
	set("site", string(c.Site))
	set("class", c.MaxClass)
	set("roles", c.Roles.String())
	set("zone", string(c.Zone))
	if !c.Issued.IsZero() {
		set("issued", strconv.FormatInt(c.Issued.UnixMicro(), 10))
	}
	if len(c.Scopes) > 0 {
		set("scope", c.Scopes[0])
	}
	return &url.URL{Scheme: "treeline", Opaque: string(kind), RawQuery: values.Encode()}
}

var errBadChain = errors.New("its certificates are not those of a credential")

// stated reads one certificate. One with no URI is a holder's, and names only its site.
func stated(certificate *x509.Certificate) (Claims, error) {
	key, ok := certificate.PublicKey.(ed25519.PublicKey)
	if !ok || len(certificate.URIs) > 1 {
		return Claims{}, errBadChain
	}
	c := Claims{Kind: Holder, Site: dht.Site(certificate.Subject.CommonName), Roles: All, Key: PublicKey(key)}
	if len(certificate.URIs) == 0 {
		return c, nil
	}
	values := certificate.URIs[0].Query()
	roles, err := ParseRoles(values.Get("roles"))
	if err != nil || certificate.SerialNumber.BitLen() > 8*idSize {
		return Claims{}, errBadChain
	}
	c.Kind, c.Roles = Kind(certificate.URIs[0].Opaque), roles
	c.ID = hex.EncodeToString(certificate.SerialNumber.FillBytes(make([]byte, idSize)))
	c.Name, c.Site = values.Get("name"), dht.Site(values.Get("site"))
	c.MaxClass, c.Zone, c.Scopes = values.Get("class"), dht.Vertex(values.Get("zone")), values["scope"]
	if issued, err := strconv.ParseInt(values.Get("issued"), 10, 64); err == nil {
		c.Issued = time.UnixMicro(issued).UTC()
	}
	switch end := certificate.NotAfter; {
	case end.Equal(never):
	case c.Kind == Invited:
		c.JoinBy = end
	default:
		c.Expires = end
	}
	return c, nil
}

// claimsOf reads a chain, leaf first. It does not look at the signatures.
func claimsOf(chain []*x509.Certificate) (Claims, error) {
	if len(chain) == 0 || len(chain) > maxChain {
		return Claims{}, errBadChain
	}
	top := chain[len(chain)-1]
	c, err := stated(top)
	if err != nil || len(top.AuthorityKeyId) != len(c.Authority) || !c.isSound() {
		return Claims{}, errBadChain
	}
	c.Authority = Authority(top.AuthorityKeyId)
	for _, certificate := range slices.Backward(chain[:len(chain)-1]) {
		next, err := stated(certificate)
		switch {
		case err != nil:
			return Claims{}, err
		case c.Kind == Invited && next.Kind == Member:
			c.Kind = Member
		case c.Kind != Invited && next.Kind == loan && len(next.Scopes) == 1:
			c.narrow(next)
		default:
			return Claims{}, errBadChain
		}
		c.Key = next.Key
	}
	return c, nil
}

// isSound holds for what a secret signs.
func (c Claims) isSound() bool {
	switch c.Kind {
	case Holder:
		return c.Site == "" || c.Site.Valid()
	case Bearer:
		return c.Site == ""
	case Invited, Member:
		return c.Site.Valid()
	default:
		return false
	}
}

// narrow leaves what a loan passes on, which is never more than the lender had.
func (c *Claims) narrow(to Claims) {
	c.Roles &= to.Roles
	c.Scopes = append(c.Scopes, to.Scopes...)
	if !to.Expires.IsZero() && to.Expires.Before(cmp.Or(c.Expires, never)) {
		c.Expires = to.Expires
	}
}

// verify reads a chain and checks each signature in it. The caller must judge
// its authority, since anyone can make one up.
func verify(chain []*x509.Certificate) (Claims, error) {
	c, err := claimsOf(chain)
	if err != nil {
		return Claims{}, err
	}
	issuer := ed25519.PublicKey(c.Authority[:])
	for _, certificate := range slices.Backward(chain) {
		if !hasSigned(issuer, certificate) {
			return Claims{}, errBadChain
		}
		issuer = certificate.PublicKey.(ed25519.PublicKey) // as claimsOf has found
	}
	return c, nil
}

// verified has digests of the certificates that were found sound lately, each with its issuer's
// key. A site shows the same ones on every connection, and a token with every call.
var verified, _ = lru.New[[sha256.Size]byte, struct{}](4096) // it fails only without room

func hasSigned(issuer ed25519.PublicKey, certificate *x509.Certificate) bool {
	digest := sha256.Sum256(slices.Concat(issuer, certificate.Raw))
	if _, known := verified.Get(digest); known {
		return true
	}
	if !ed25519.Verify(issuer, certificate.RawTBSCertificate, certificate.Signature) {
		return false
	}
	verified.Add(digest, struct{}{})
	return true
}
