package secret

import (
	"bytes"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// A form is how a credential is written: a prefix that people and scanners
// know it by, then its bytes and their checksum, in either letter case.
type form struct {
	name   string
	source string // the command that makes one
}

var (
	secretForm     = form{"secret", "treeline keygen"}
	tokenForm      = form{"token", "treeline token create"}
	invitationForm = form{"invitation", "treeline invite"}
	identityForm   = form{"identity", "treeline invite"}

	letters = base32.StdEncoding.WithPadding(base32.NoPadding)
)

func (f form) prefix() string { return "treeline-" + f.name + "-" }

// one is its name with an article.
func (f form) one() string {
	if strings.HasPrefix(f.name, "i") {
		return "an " + f.name
	}
	return "a " + f.name
}

func (f form) encode(data []byte) string {
	return f.prefix() + strings.ToLower(letters.EncodeToString(withChecksum(data)))
}

func (f form) decode(text string) ([]byte, error) {
	body, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), f.prefix())
	if !ok {
		if other, found := formIn(text); found && other != f {
			return nil, fmt.Errorf("this is %s, not %s; give it with --%s-file", other.one(), f.one(), other.name)
		}
		return nil, fmt.Errorf("this is no %s, which starts with %q; make one with %q", f.name, f.prefix(), f.source)
	}
	data, err := letters.DecodeString(strings.ToUpper(body))
	size := len(data) - crc32.Size
	if err != nil || size < keySize || !bytes.Equal(data, withChecksum(data[:size])) {
		return nil, fmt.Errorf("the %s is cut short or mistyped; copy it again", f.name)
	}
	return data[:size], nil
}

func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))
}

// formIn finds a credential, or most of one, in a text that should have none.
func formIn(text string) (form, bool) {
	for _, f := range []form{secretForm, tokenForm, invitationForm} {
		_, body, _ := strings.Cut(strings.ToLower(text), f.prefix())
		if len(body)-len(strings.TrimLeft(body, "abcdefghijklmnopqrstuvwxyz234567")) >= keySize {
			return f, true
		}
	}
	return form{}, false
}
