package aggregate

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxKeyLength is the most bytes in a key.
const MaxKeyLength = 255

// A KeyKind says what a keyed metric counts by. To the engine a key is only bytes,
// in windows and on the wire. Its kind turns it into text, for answers.
type KeyKind interface {
	// String names the kind in the spec's hash.
	String() string
	// Format gives a key's text. The key may come from a peer, and be any bytes.
	Format(key string) string
}

// A TextKind is a KeyKind whose keys are their own text.
type TextKind string

// The kinds of key that are text.
const (
	BySite  TextKind = "site"
	ByArea  TextKind = "area" // see AreaKey
	ByLabel TextKind = "label"
)

func (k TextKind) String() string { return string(k) }

// Format quotes a key that is not fit to print.
func (k TextKind) Format(key string) string {
	if k != BySite && Printable(key) {
		return key
	}
	quoted := strconv.QuoteToASCII(key)
	if k == BySite && quoted[1:len(quoted)-1] == key {
		return key
	}
	return quoted
}

// Printable reports whether text is fit to be a ByLabel key as it is.
func Printable(text string) bool {
	unprintable := func(r rune) bool { return !unicode.IsGraphic(r) }
	return text != "" && utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable)
}
