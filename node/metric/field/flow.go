package field

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

const flowExample = `"tcp 192.0.2.7:50000 > 198.51.100.9:443"`

// flows is the domain of one direction of a 5-tuple.
type flows struct{}

// A fiveTuple has prefixes for ends, which are single addresses unless it is the key of a masked flow.
type fiveTuple struct {
	src, dst         netip.Prefix
	srcPort, dstPort uint16
	protocol         uint8
}

// tupleOf gives the path's, with ends of the lengths that like has.
func tupleOf(p *path, like [2]int) fiveTuple {
	src, _ := p.Src.Addr().Prefix(like[0]) // one of another IP version is zero, or in no set
	dst, _ := p.Dst.Addr().Prefix(like[1])
	return fiveTuple{src, dst, p.Src.Port(), p.Dst.Port(), p.Protocol}
}

func parseEnd(text string) (netip.Prefix, uint16) {
	if end, err := netip.ParseAddrPort(text); err == nil {
		return netip.PrefixFrom(end.Addr(), end.Addr().BitLen()), end.Port()
	}
	host, portText, _ := net.SplitHostPort(text)
	prefix, _ := netip.ParsePrefix(host)
	port, err := strconv.ParseUint(portText, 10, 16)
	return either(err == nil && prefix == prefix.Masked(), prefix, netip.Prefix{}), uint16(port)
}

func parseFlow(typed string) (f fiveTuple, ok bool) {
	text := spelling.Tidy(typed)
	words := append(strings.Fields(strings.Replace(text, ">", " ", 1)), "", "", "", "")
	f.protocol, ok = flowkey.ParseProtocol(words[0])
	f.src, f.srcPort = parseEnd(words[1])
	f.dst, f.dstPort = parseEnd(words[2])
	sameFamily := f.src.IsValid() && f.src.Addr().BitLen() == f.dst.Addr().BitLen()
	return f, ok && words[3] == "" && sameFamily && !strings.Contains(text, "%")
}

func (flows) key(mask *Mask) (aggregate.KeyKind, func([]byte, *path) []byte) {
	if mask == nil {
		return flowkey.Flow, flowkey.Flow.Append
	}
	return flowkey.Flow, func(key []byte, p *path) []byte {
		src := netip.AddrPortFrom(mask.Of(p.Src.Addr()).Addr(), p.Src.Port())
		dst := netip.AddrPortFrom(mask.Of(p.Dst.Addr()).Addr(), p.Dst.Port())
		return flowkey.Flow.Append(key, &path{Src: src, Dst: dst, Protocol: p.Protocol})
	}
}

func (flows) longest() (key, text int) { return 37, 104 }

func (d flows) parseKey(typed string, mask *Mask) (key, example string, ok bool) {
	f, ok := parseFlow(typed)
	_, keyOf := d.key(mask)
	src, dst := netip.AddrPortFrom(f.src.Addr(), f.srcPort), netip.AddrPortFrom(f.dst.Addr(), f.dstPort)
	fits := func(end netip.Prefix) bool { return end.IsSingleIP() || end == mask.Hiding().Of(end.Addr()) }
	key = string(keyOf(nil, &path{Src: src, Dst: dst, Protocol: f.protocol}))
	return key, flowExample, ok && fits(f.src) && fits(f.dst)
}

func (flows) compare(c comparison) (check, error) {
	set := map[fiveTuple]bool{}
	var lengths [][2]int
	for _, member := range c.constants {
		f, ok := parseFlow(member.text)
		if !ok || c.operator != among {
			return check{}, fmt.Errorf("compare a flow like this: flow == %s", flowExample)
		}
		set[f] = true
		if like := [2]int{f.src.Bits(), f.dst.Bits()}; !slices.Contains(lengths, like) {
			lengths = append(lengths, like)
		}
	}
	return check{picks: func(p *path) bool {
		return slices.ContainsFunc(lengths, func(like [2]int) bool { return set[tupleOf(p, like)] })
	}}, nil
}

// maskedFlow is the kind of a flow's key under a cluster's mask. It prints the ends as prefixes.
type maskedFlow struct{ cluster mask.Mask }

func (maskedFlow) String() string { return flowkey.Flow.String() }

func (k maskedFlow) Format(key string) string {
	words := strings.Split(flowkey.Flow.Format(key), " ")
	for i, word := range words {
		if end, err := netip.ParseAddrPort(word); err == nil {
			words[i] = mask.Print(k.cluster.Of(end.Addr()), fmt.Sprint(":", end.Port()))
		}
	}
	return strings.Join(words, " ")
}

// maskedFlowFilter picks all the flows that have a masked key, whose addresses stand for prefixes.
func maskedFlowFilter(text string, mask Mask) string {
	f, _ := parseFlow(text)
	return fmt.Sprintf("protocol == %q and src in %q and src_port == %d and dst in %q and dst_port == %d",
		flowkey.ProtocolName(f.protocol), mask.Of(f.src.Addr()), f.srcPort, mask.Of(f.dst.Addr()), f.dstPort)
}
