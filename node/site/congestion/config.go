package congestion

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
)

// Limits.
const (
	DefaultMaxAreas = 20_000
	MaxClients      = 1 << 17 // followed at once; they are then a sample of the site's
	MaxListed       = 1000    // raised areas in a Status
	MaxNamed        = 10      // sufferers, and fillers, in an Explanation
)

// Config says how a site is judged. The zero value has all the defaults.
type Config struct {
	Window   time.Duration // whole seconds; 0 is a minute
	Areas    Areas
	Mask     mask.Mask // no area, base station or client is named more finely
	MaxAreas int       // 0 is DefaultMaxAreas
	Capacity Capacity  // of the whole site
	// CapacityOf, if set, gives an area's. It may be asked for each delta, so it must be quick.
	CapacityOf func(Area) Capacity
}

// A Capacity is in bits a second of IP packets, and 0 where it is not known. Down is towards the
// subscribers: the served end of a flow if only one is, and otherwise its client.
type Capacity struct{ Down, Up float64 }

// A Link is an interface whose utilisation is measured elsewhere. 1 is full.
type Link struct {
	Name     string
	Down, Up float64
}

// Areas says which area a client is in. With the zero value that is its base station
// for GTP-U, and otherwise its /24 or /48.
type Areas struct {
	// Group, if set, is asked first, for each delta, so it must be quick and allocate
	// nothing. It returns "" for a client in no group. The station may be the zero Addr.
	Group func(client, station netip.Addr, vlan uint16) string
	// VLAN makes an area of each VLAN. Untagged traffic goes by the other rules.
	VLAN bool
	// IPv4 and IPv6 are lengths of prefixes. If either is set, base stations are ignored.
	IPv4, IPv6 int
}

// Lengths are those of the prefixes, with the defaults filled in.
func (a *Areas) Lengths() (ipv4, ipv6 int) { return cmp.Or(a.IPv4, 24), cmp.Or(a.IPv6, 48) }

// An Area is a part of a site that can be congested alone. Just one field is set,
// and in the zero Area, which stands for the whole site, none is.
type Area struct {
	Prefix netip.Prefix // of clients, or a base station's single address
	Group  string
	VLAN   uint16
}

// Others is the area into which the quietest are merged when there are too many.
var Others = Area{Group: "(others)"}

const vlanPrefix = "vlan:"

// String gives such as 10.0.0.7, 100.64.3.0/24, vlan:12 or a group's name, and "" for the site.
func (a Area) String() string {
	switch {
	case a.Prefix.IsSingleIP():
		return a.Prefix.Addr().String()
	case a.Prefix.IsValid():
		return a.Prefix.String()
	case a.VLAN != 0:
		return vlanPrefix + strconv.Itoa(int(a.VLAN))
	}
	return a.Group
}

// ParseArea undoes String. Whatever is no address, prefix or VLAN is the name of a group.
func ParseArea(name string) Area {
	if addr, err := netip.ParseAddr(name); err == nil {
		return Area{Prefix: netip.PrefixFrom(addr, addr.BitLen())}
	}
	if prefix, err := netip.ParsePrefix(name); err == nil {
		return Area{Prefix: prefix.Masked()}
	}
	number, isVLAN := strings.CutPrefix(strings.ToLower(name), vlanPrefix)
	if vlan, err := strconv.ParseUint(number, 10, 12); isVLAN && err == nil && vlan != 0 {
		return Area{VLAN: uint16(vlan)}
	}
	return Area{Group: name}
}

func (a Area) compare(b Area) int {
	return cmp.Or(a.Prefix.Compare(b.Prefix), cmp.Compare(a.VLAN, b.VLAN), strings.Compare(a.Group, b.Group))
}
