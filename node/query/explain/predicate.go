package explain

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A dimension is a field that a cause can name.
type dimension int

const (
	version dimension = iota
	dst
	protocol
	srcPort
	dstPort
	src
	tcpFlags
	dscp
	vlan
	site // by its place among the sample's
	dimensions
)

func (d dimension) isAddress() bool { return d == src || d == dst }
func (d dimension) isPort() bool    { return d == srcPort || d == dstPort }

// A value is a prefix or a number. The zero value stands for any.
type value struct {
	prefix netip.Prefix
	number int32
	told   bool
}

func numbered(n int32) value { return value{number: n, told: n >= 0} }

func prefixed(p netip.Prefix) value { return value{prefix: p, told: p.IsValid()} }

// holds says whether all that another value stands for is within this one, or none of it, or maybe some.
func (v value) holds(other value) field.Verdict {
	switch {
	case !v.told || v == other:
		return field.Yes
	case !other.told:
		return field.Maybe
	case !v.prefix.Overlaps(other.prefix):
		return field.No
	case v.prefix.Bits() < other.prefix.Bits():
		return field.Yes
	}
	return field.Maybe
}

// A predicate picks the traffic that has all of its values.
type predicate [dimensions]value

func (p *predicate) holds(other *predicate) field.Verdict {
	verdict := field.Yes
	for d := 0; d < len(p) && verdict != field.No; d++ {
		if p[d].told {
			verdict = min(verdict, p[d].holds(other[d]))
		}
	}
	return verdict
}

func (p *predicate) with(d dimension, v value) *predicate {
	changed := *p
	changed[d] = v
	return &changed
}

// where writes it as ask reads it, without the site.
func (p *predicate) where() string {
	var terms []string
	add := func(d dimension, term string) {
		if p[d].told {
			terms = append(terms, term)
		}
	}
	add(dst, addressTerm("dst", p[dst].prefix))
	add(src, addressTerm("src", p[src].prefix))
	if !p[dst].told && !p[src].told {
		add(version, fmt.Sprint("ip_version == ", p[version].number))
	}
	add(protocol, field.Equals("protocol", flowkey.ProtocolName(uint8(p[protocol].number))))
	add(srcPort, fmt.Sprint("src_port == ", p[srcPort].number))
	add(dstPort, fmt.Sprint("dst_port == ", p[dstPort].number))
	add(tcpFlags, field.Equals("tcp_flags", field.FlagsKey(uint8(p[tcpFlags].number))))
	add(dscp, fmt.Sprint("dscp == ", p[dscp].number))
	add(vlan, fmt.Sprint("vlan == ", p[vlan].number))
	if terms == nil {
		return "true"
	}
	return strings.Join(terms, " and ")
}

func addressTerm(name string, prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return field.Equals(name, prefix.Addr().String())
	}
	return fmt.Sprintf("%s in %q", name, prefix)
}

func (p *predicate) filter() *treelinev1.FlowFilter {
	number := func(d dimension) *uint32 { return ifTold(p[d], uint32(p[d].number)) }
	return &treelinev1.FlowFilter{
		Dst: ifTold(p[dst], p[dst].prefix.String()), Src: ifTold(p[src], p[src].prefix.String()),
		IpVersion: number(version), Protocol: number(protocol), SrcPort: number(srcPort), DstPort: number(dstPort),
		TcpFlags: ifTold(p[tcpFlags], field.FlagsKey(uint8(p[tcpFlags].number))), Dscp: number(dscp), Vlan: number(vlan),
	}
}

func ifTold[T any](v value, form T) *T {
	if !v.told {
		return nil
	}
	return &form
}
