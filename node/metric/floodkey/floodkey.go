// Package floodkey has the keys of the built-in metric of floods. Each names a target, what has
// risen there, and which way it runs: "192.0.2.0/24 packets in".
//
// Nodes add up equal keys, so their bytes may not change.
package floodkey

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Measure is what a flood is counted in.
type Measure uint8

// The measures.
const (
	Packets Measure = iota
	Bytes
	SYNs
	Measures // how many there are
)

func (m Measure) String() string { return [...]string{"packets", "bytes", "syns"}[m] }

// Unit is how much of the measure counts as 1 in a key's range. The keys of a metric share their
// bounds on sampling and loss, so bytes go by the thousand, which is about a packet.
func (m Measure) Unit() float64 {
	if m == Bytes {
		return 1000
	}
	return 1
}

var unitNames = []string{Packets: "packets", Bytes: "kB", SYNs: "syns"}

// A Key is one measure of the rise at a target.
type Key struct {
	Target    netip.Prefix
	Measure   Measure
	Direction flowkey.Direction // zero while no site serves anything
}

// Append adds the key's bytes to buffer.
func (k Key) Append(buffer []byte) []byte {
	return flowkey.AppendPrefix(append(buffer, byte(k.Direction)<<2|byte(k.Measure)), k.Target)
}

// String is the key as answers have it.
func (k Key) String() string {
	text := TargetText(k.Target) + " " + unitNames[k.Measure]
	if k.Direction != 0 {
		text += " " + k.Direction.String()
	}
	return text
}

// TargetText writes a single address without its length.
func TargetText(target netip.Prefix) string {
	if target.IsSingleIP() {
		return target.Addr().String()
	}
	return target.String()
}

// Parse undoes String.
func Parse(text string) (k Key, ok bool) {
	words := strings.Fields(strings.ToLower(text))
	if len(words) < 2 || len(words) > 3 {
		return Key{}, false
	}
	k.Target, _ = netip.ParsePrefix(words[0])
	if address, err := netip.ParseAddr(words[0]); err == nil {
		k.Target = netip.PrefixFrom(address, address.BitLen())
	}
	k.Target = k.Target.Masked()
	isNamed := func(name string) bool { return strings.EqualFold(name, words[1]) }
	k.Measure = Measure(slices.IndexFunc(unitNames, isNamed))
	if len(words) == 3 {
		k.Direction = flowkey.Direction(slices.Index(flowkey.DirectionNames, words[2]) + 1)
	}
	return k, k.Target.IsValid() && k.Measure < Measures && (k.Direction != 0) == (len(words) == 3)
}

// Kind is the aggregate.KeyKind of these keys.
type Kind struct{}

// Keys reports whether a metric has these keys, as only that of floods does.
func Keys(spec *aggregate.Spec) bool { return spec.Key == Kind{} }

func (Kind) String() string { return "flood" }

// Format gives a key's text. A key that Append could not have made is quoted.
func (Kind) Format(key string) string {
	if key != "" {
		target, err := netip.ParsePrefix(flowkey.Prefix.Format(key[1:]))
		k := Key{target, Measure(key[0] & 3), flowkey.Direction(key[0] >> 2)}
		if err == nil && k.Measure < Measures && k.Direction <= flowkey.Transit {
			return k.String()
		}
	}
	return strconv.QuoteToASCII(key)
}
