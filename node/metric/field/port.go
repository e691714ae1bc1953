package field

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// ports is the domain of a port. It is a number, whose key has the protocol too.
type ports struct{ of func(*path) int64 }

func (d ports) key(*Mask) (aggregate.KeyKind, func([]byte, *path) []byte) {
	return flowkey.ServicePort, func(key []byte, p *path) []byte {
		port := d.of(p)
		if port == noNumber {
			return append(key, flowkey.None...)
		}
		return flowkey.AppendPort(key, p.Protocol, uint16(port))
	}
}

func (ports) longest() (key, text int) { return len(flowkey.Unknown), 12 }

type service struct {
	protocol uint8
	port     int64
}

// parseService reads a key. A protocol alone is the key of its packets with no port.
func parseService(text string) (service, bool) {
	name, digits, hasPort := strings.Cut(text, "/")
	protocol, named := flowkey.ParseProtocol(name)
	port, err := strconv.ParseUint(either(hasPort, digits, "0"), 10, 16)
	return service{protocol, int64(port)}, named && err == nil
}

func (ports) parseKey(typed string, _ *Mask) (key, example string, ok bool) {
	text := spelling.Tidy(typed)
	switch text {
	case flowkey.None:
		return text, "", true
	case "tcp", "udp": // it would pass for all of that protocol
		return "", fmt.Sprintf("%s/443, or %[1]s/0 for the packets with no port", text), false
	}
	s, ok := parseService(text)
	return string(flowkey.AppendPort(nil, s.protocol, uint16(s.port))), "tcp/443", ok
}

func (d ports) compare(c comparison) (check, error) {
	var services []service
	bare := comparison{field: c.field, operator: c.operator}
	for _, member := range c.constants {
		if s, ok := parseService(member.text); ok && c.operator == among && member.upTo == nil {
			services = append(services, s)
		} else {
			bare.constants = append(bare.constants, member)
		}
	}
	none := words{names: map[int64]string{noNumber: flowkey.None}}
	byNumber, err := numbers{of: d.of, most: math.MaxUint16, words: none}.compare(bare)
	if err != nil || services == nil {
		return byNumber, err
	}
	picks := func(p *path) bool {
		return slices.Contains(services, service{p.Protocol, d.of(p)}) || byNumber.picks(p)
	}
	return check{picks, func(lo, hi *path) Verdict {
		lies := func(s service) bool {
			return lo.Protocol <= s.protocol && s.protocol <= hi.Protocol && d.of(lo) <= s.port && s.port <= d.of(hi)
		}
		return max(byNumber.between(lo, hi), either(slices.ContainsFunc(services, lies), Maybe, No))
	}}, nil
}
