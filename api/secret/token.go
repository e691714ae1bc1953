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
)

// classes are the query classes, highest first. A token stores its place here.
var classes = []string{"critical", "interactive", "bulk"}

// A token's bytes are its ID, expiry, class and authority, then their HMAC. Its roles are above
// the class in that byte, where the tokens of releases without roles have zeros.
const (
	classBits = 2

	idSize      = 8
	expiresAt   = idSize
	classAt     = expiresAt + 8
	authorityAt = classAt + 1
	macAt       = authorityAt + len(Authority{})
	tokenSize   = macAt + sha256.Size
)

// Claims are what a token says of itself. None of it is secret.
type Claims struct {
	ID        string
	Expires   time.Time
	MaxClass  string // the highest query class that it may claim
	Roles     Roles
	Authority Authority // of the secret that signed it, by which a client knows the nodes
}

// A Token lets its bearer ask a cluster, and change nothing.
type Token struct {
	Claims
	data func() []byte // a function, since reflection cannot see into one
}

// NewToken signs a token with the ring's first secret.
func (r Ring) NewToken(expires time.Time, maxClass string, roles ...Roles) (Token, error) {
	class := slices.Index(classes, strings.ToLower(strings.TrimSpace(maxClass)))
	if class < 0 {
		return Token{}, fmt.Errorf("unknown class %.20q; the classes are %s", maxClass, strings.Join(classes, ", "))
	}
	data := binary.BigEndian.AppendUint64(random(idSize), uint64(expires.Unix()))
	rights := byte(class)
	for _, role := range roles {
		rights |= byte(role) << classBits
	}
	data = append(append(data, rights), r[0].authority[:]...)
	return decodeToken(append(data, r[0].mac(data)...))
}

// ParseToken reads what Reveal wrote. Only Ring.Signed can tell if it is genuine.
func ParseToken(text string) (Token, error) {
	data, err := tokenForm.decode(text)
	if err != nil {
		return Token{}, err
	}
	return decodeToken(data)
}

func decodeToken(data []byte) (Token, error) {
	class, roles := data[classAt]&(1<<classBits-1), Roles(data[classAt]>>classBits)
	if int(class) >= len(classes) || roles >= afterRoles {
		return Token{}, fmt.Errorf("the token has an unknown class or role; make another with %q", tokenForm.source)
	}
	return Token{
		Claims: Claims{
			ID:        hex.EncodeToString(data[:idSize]),
			Expires:   time.Unix(int64(binary.BigEndian.Uint64(data[expiresAt:])), 0).UTC(),
			MaxClass:  classes[class],
			Roles:     roles,
			Authority: Authority(data[authorityAt:macAt]),
		},
		data: func() []byte { return data },
	}, nil
}

// Signed reports whether one of the ring's secrets signed the token.
func (r Ring) Signed(t Token) bool {
	data := t.data()
	i := r.index(Authority(data[authorityAt:macAt]))
	return i >= 0 && hmac.Equal(data[macAt:], r[i].mac(data[:macAt]))
}

func (s Secret) mac(data []byte) []byte {
	mac := hmac.New(sha256.New, s.derive("tokens"))
	mac.Write(data)
	return mac.Sum(nil)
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
