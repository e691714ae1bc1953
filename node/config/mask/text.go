package mask

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// Hides reports whether a prefix is finer than the mask.
func (m Mask) Hides(prefix netip.Prefix) bool { return prefix.Bits() > m.Of(prefix.Addr()).Bits() }

// Cut gives all that the mask leaves of a prefix.
func (m Mask) Cut(prefix netip.Prefix) netip.Prefix {
	if m.Hides(prefix) {
		return m.Of(prefix.Addr())
	}
	return prefix
}

// Check refuses a prefix that is finer than the mask.
func (m Mask) Check(prefix netip.Prefix) error {
	if !m.Hides(prefix) {
		return nil
	}
	named := prefix.String()
	if prefix.IsSingleIP() {
		named = prefix.Addr().String()
	}
	return fmt.Errorf("%s is finer than the mask %s, which hides it; write %s", named, m, m.Of(prefix.Addr()))
}

// words finds what may be an address or a prefix, with or without a port.
var words = regexp.MustCompile(`\[[\w:./]+\](:\d+)?|[\w:.]*\w:*(/\d+(:\d+)?)?`)

// readWord gives the prefix that a word names, and its port with the colon, if it has one.
func readWord(word string) (prefix netip.Prefix, port string, ok bool) {
	colon := strings.LastIndexByte(word, ':')
	if colon > 0 && (word[colon-1] == ']' || strings.Count(word, ":") == 1) {
		word, port = word[:colon], word[colon:]
	}
	word = strings.Trim(word, "[]")
	prefix, err := spelling.ExactPrefix(word)
	if err != nil { // with bits beyond its length, it shows a whole address
		address, _, _ := strings.Cut(word, "/")
		prefix, err = spelling.ExactPrefix(address)
	}
	return prefix, port, err == nil
}

// CheckText refuses a text that names an address or a prefix which is finer than the mask.
func (m Mask) CheckText(text string) error {
	if m == None {
		return nil
	}
	for _, word := range words.FindAllString(text, -1) {
		prefix, port, ok := readWord(word)
		// The key of a flow under a metric's own mask has zeros in place of a length.
		zeroed := port != "" && !strings.Contains(word, "/") && prefix.Addr() == m.Of(prefix.Addr()).Addr()
		if ok && !zeroed && m.Hides(prefix) {
			return m.Check(prefix)
		}
	}
	return nil
}

// Text puts the mask's prefix in the place of each finer address or prefix in a text.
func (m Mask) Text(text string) string {
	if m == None || !strings.ContainsAny(text, ".:") {
		return text
	}
	return words.ReplaceAllStringFunc(text, func(word string) string {
		prefix, port, ok := readWord(word)
		if !ok || !m.Hides(prefix) {
			return word
		}
		return Print(m.Of(prefix.Addr()), port)
	})
}

// Print writes a prefix as an address is written, before a port that is empty or has its colon.
func Print(prefix netip.Prefix, port string) string {
	if port != "" && prefix.Addr().Is6() {
		return "[" + prefix.String() + "]" + port
	}
	return prefix.String() + port
}
