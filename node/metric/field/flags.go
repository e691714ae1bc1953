package field

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// flagNames are TCP's flags, from the lowest bit.
var flagNames = []string{"fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"}

// flags is the domain of a set of TCP flags. Its keys are text, like syn+ack.
type flags struct{}

func appendFlags(key []byte, set uint8) []byte {
	if set == 0 {
		return append(key, flowkey.None...)
	}
	for bit, name := range flagNames {
		if set&(1<<bit) != 0 {
			key = append(append(key, name...), '+')
		}
	}
	return key[:len(key)-1]
}

// FlagsKey is the key of a set of TCP flags.
func FlagsKey(set uint8) string { return string(appendFlags(nil, set)) }

// parseFlags takes names in any order, or the header's byte as a number.
func parseFlags(typed string) (set uint8, ok bool) {
	text := spelling.Tidy(typed)
	if n, err := strconv.ParseUint(text, 10, 8); err == nil || text == flowkey.None {
		return uint8(n), true
	}
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("+-, ", r) }) {
		bit := slices.Index(flagNames, name)
		if bit < 0 {
			return 0, false
		}
		set |= 1 << bit
	}
	return set, set != 0
}

func (flags) key(*Mask) (aggregate.KeyKind, func([]byte, *path) []byte) {
	return aggregate.ByLabel, func(key []byte, p *path) []byte { return appendFlags(key, p.TCPFlags) }
}

func (flags) longest() (key, text int) { return 4 * len(flagNames), 4 * len(flagNames) }

func (flags) parseKey(typed string, _ *Mask) (key, example string, ok bool) {
	set, ok := parseFlags(typed)
	return string(appendFlags(nil, set)), "syn+ack", ok
}

func (flags) compare(c comparison) (check, error) {
	if c.operator != among && c.operator != contains {
		return check{}, fmt.Errorf(`flags have no order; write %s == "syn", or %[1]s contains "rst"`, c.field)
	}
	var picked [256]bool
	for _, member := range c.constants {
		set, ok := parseFlags(member.text)
		if !ok || member.upTo != nil {
			return check{}, fmt.Errorf(`unknown flags %.40s; join some of %s, like "syn+ack"`,
				member, strings.Join(flagNames, ", "))
		}
		for other := range picked {
			holds := c.operator == contains && set != 0 && uint8(other)&set == set
			picked[other] = picked[other] || holds || uint8(other) == set
		}
	}
	return check{picks: func(p *path) bool { return picked[p.TCPFlags] }}, nil
}
