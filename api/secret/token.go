package secret

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// classes are the query classes, highest first.
var classes = []string{"critical", "interactive", "bulk"}

// MaxName is the most characters in a token's name.
const MaxName = 64

const idSize = 8

// A Token gives its bearer some roles. Its text is a certificate and that one's key, so any
// node can check it, and the node at which it makes a change can sign that in its name.
type Token struct {
	Credential
	data func() []byte // a function, since reflection cannot see into one
}

// NewToken makes a token that reads, and has any other roles given.
func (r Ring) NewToken(expires time.Time, maxClass string, roles ...Roles) (Token, error) {
	claims := Claims{Expires: expires, MaxClass: maxClass, Roles: Read}
	for _, role := range roles {
		claims.Roles |= role
	}
	return r.IssueToken(claims)
}

// IssueToken signs a token with the ring's first secret. It takes the Name, Expires, MaxClass,
// Roles and Zone of the claims.
func (r Ring) IssueToken(c Claims) (Token, error) {
	class := strings.ToLower(strings.TrimSpace(c.MaxClass))
	if !slices.Contains(classes, class) {
		return Token{}, fmt.Errorf("unknown class %.20q; the classes are %s", c.MaxClass, strings.Join(classes, ", "))
	}
	if utf8.RuneCountInString(c.Name) > MaxName || strings.ContainsFunc(c.Name, unicode.IsControl) {
		return Token{}, fmt.Errorf("a token's name is one line of up to %d characters", MaxName)
	}
	c = Claims{ID: newID(), Name: c.Name, Expires: c.Expires, MaxClass: class, Roles: c.Roles, Zone: c.Zone}
	credential, err := r[0].issue(template(Bearer, c), NewKey())
	if err != nil {
		return Token{}, err
	}
	return Token{credential, credential.Pack}, nil
}

func newID() string { return hex.EncodeToString(random(idSize)) }

// ParseToken reads what Reveal wrote. Only Genuine can tell if it is a cluster's.
func ParseToken(text string) (Token, error) {
	data, err := tokenForm.decode(text)
	if err != nil {
		return Token{}, err
	}
	token := Token{data: func() []byte { return data }}
	if len(data) == sealedSize {
		token.Claims, err = sealedClaims(data)
	} else {
		token.Credential, err = Unpack(data)
	}
	if err != nil || token.Kind != Bearer || len(token.Scopes) > 0 {
		return Token{}, fmt.Errorf("the token is damaged, or of a later release; make another with %q", tokenForm.source)
	}
	return token, nil
}

// Tokens of the first format only read. Their bytes are an ID, an expiry, a class and an authority,
// and then an HMAC of those, which only a holder of the secret can check.
const (
	expiresAt   = idSize
	classAt     = expiresAt + 8
	authorityAt = classAt + 1
	macAt       = authorityAt + len(Authority{})
	sealedSize  = macAt + sha256.Size
)

func sealedClaims(data []byte) (Claims, error) {
	if int(data[classAt]) >= len(classes) {
		return Claims{}, errBadChain
	}
	return Claims{
		Kind: Bearer, ID: hex.EncodeToString(data[:idSize]), Roles: Read, MaxClass: classes[data[classAt]],
		Expires:   time.Unix(int64(binary.BigEndian.Uint64(data[expiresAt:])), 0).UTC(),
		Authority: Authority(data[authorityAt:macAt]),
	}, nil
}

// Genuine reports whether the secret that the token names has made it. The ring may be empty,
// unless the token is of the first format.
func (t Token) Genuine(r Ring) bool {
	if t.CanSign() {
		return true // ParseToken has checked its certificate
	}
	i := r.index(t.Authority)
	if i < 0 {
		return false
	}
	data, mac := t.data(), hmac.New(sha256.New, r[i].derive("tokens"))
	mac.Write(data[:macAt])
	return hmac.Equal(data[macAt:], mac.Sum(nil))
}

// Reveal returns the token as it goes in a file, or after "Bearer".
func (t Token) Reveal() string { return tokenForm.encode(t.data()) }

// String names the token without giving it away.
func (t Token) String() string { return t.ID }

// ParseID checks a token's ID as a person typed it.
func ParseID(text string) (string, error) {
	id, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(id) != idSize {
		return "", errors.New(`that is no token ID, which has 16 hexadecimal digits; "treeline token show FILE" prints it`)
	}
	return hex.EncodeToString(id), nil
}
