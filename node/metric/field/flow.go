package field

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

const flowExample = `"tcp 192.0.2.7:50000 > 198.51.100.9:443"`

// flows is the domain of one direction of a 5-tuple.
type flows struct{}

type fiveTuple struct {
	src, dst netip.AddrPort
	protocol uint8
}

func parseFlow(typed string) (f fiveTuple, ok bool) {
	text := spelling.Tidy(typed)
	words := append(strings.Fields(strings.Replace(text, ">", " ", 1)), "", "", "", "")
	f.protocol, ok = flowkey.ParseProtocol(words[0])
	f.src, _ = netip.ParseAddrPort(words[1])
	f.dst, _ = netip.ParseAddrPort(words[2])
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
	return string(keyOf(nil, &path{Src: f.src, Dst: f.dst, Protocol: f.protocol})), flowExample, ok
}

func (flows) compare(c comparison) (check, error) {
	set := map[fiveTuple]bool{}
	for _, member := range c.constants {
		f, ok := parseFlow(member.text)
		if !ok || c.operator != among {
			return check{}, fmt.Errorf("compare a flow like this: flow == %s", flowExample)
		}
		set[f] = true
	}
	return check{picks: func(p *path) bool { return set[fiveTuple{p.Src, p.Dst, p.Protocol}] }}, nil
}

// maskedFlowFilter picks all the flows that have a masked key, whose addresses stand for prefixes.
func maskedFlowFilter(text string, mask Mask) string {
	f, _ := parseFlow(text)
	return fmt.Sprintf("protocol == %q and src in %q and src_port == %d and dst in %q and dst_port == %d",
		flowkey.ProtocolName(f.protocol), mask.Of(f.src.Addr()), f.src.Port(), mask.Of(f.dst.Addr()), f.dst.Port())
}
