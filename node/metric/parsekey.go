package metric

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// ParseKey gives the keys, as windows hold them, that a person means by some
// text. There is one, or one for each band of a distribution.
func (m *Metric) ParseKey(text string) ([]string, error) {
	if m.Kind != aggregate.Keyed {
		return nil, fmt.Errorf("%s has no keys; ask about a metric that has, like top_dst", m.Name)
	}
	var bands []string
	for _, band := range m.Bands {
		bands = append(bands, aggregate.BandSeparator+band.Name)
	}
	for _, band := range bands {
		if base, ok := strings.CutSuffix(text, band); ok {
			if key, _, ok := m.parseKey(base); ok {
				return []string{m.keyKind.Format(key) + band}, nil
			}
		}
	}
	key, example, ok := m.parseKey(text)
	if !ok {
		return nil, fmt.Errorf("%.64q is no key of %s; give one like %s", text, m.Name, example)
	}
	if bands == nil {
		return []string{key}, nil
	}
	var keys []string
	for _, band := range bands {
		keys = append(keys, m.keyKind.Format(key)+band)
	}
	return keys, nil
}

// parseKey makes up a path that has the key, so the metric's own masks apply.
func (m *Metric) parseKey(typed string) (key, example string, ok bool) {
	text := spelling.Tidy(typed)
	keyOf := func(p path) string { return string(m.KeyOf(nil, &p)) }
	switch m.keyKind {
	case aggregate.ByLabel:
		return m.parseLabel(typed)
	case aggregate.BySite:
		site, err := dht.ParseSite(text)
		return string(site), "jp/chubu/nagaoka", err == nil
	case flowkey.ServicePort:
		name, digits, hasPort := strings.Cut(text, "/")
		protocol, named := flowkey.ParseProtocol(name)
		if !hasPort && (name == "tcp" || name == "udp") { // it would pass for all of that protocol
			return "", fmt.Sprintf("%s/443, or %[1]s/0 for the packets with no port", name), false
		}
		port, err := strconv.ParseUint(either(hasPort, digits, "0"), 10, 16)
		end := netip.AddrPortFrom(netip.IPv4Unspecified(), uint16(port))
		return keyOf(path{Src: end, Dst: end, Protocol: protocol, ServicePort: end.Port()}), "tcp/443", named && err == nil
	case flowkey.Flow:
		words := append(strings.Fields(strings.Replace(text, ">", " ", 1)), "", "", "")
		protocol, named := flowkey.ParseProtocol(words[0])
		src, _ := netip.ParseAddrPort(words[1])
		dst, _ := netip.ParseAddrPort(words[2])
		sameFamily := src.IsValid() && src.Addr().BitLen() == dst.Addr().BitLen()
		ok = named && words[3] == "" && sameFamily && !strings.Contains(text, "%")
		return keyOf(path{Src: src, Dst: dst, Protocol: protocol}), `"tcp 192.0.2.7:50000 > 198.51.100.9:443"`, ok
	}
	at := func(address netip.Addr) string {
		return keyOf(path{Src: netip.AddrPortFrom(address, 0), Dst: netip.AddrPortFrom(address, 0)})
	}
	v4, v6 := netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("2001:db8::7")
	example = m.keyKind.Format(at(v4)) + " or " + m.keyKind.Format(at(v6))
	prefix, err := spelling.ExactPrefix(text)
	if err != nil {
		return "", example, false
	}
	// A prefix of another length would be answered with 0, or with a part of it.
	key = at(prefix.Addr())
	return key, example, prefix.IsSingleIP() || m.keyKind.Format(key) == prefix.String()
}

var (
	asLabel      = regexp.MustCompile(`^(?:as)?0*(\d{1,10})$`)
	countryLabel = regexp.MustCompile(`^[a-z]{2}$`)
)

func (m *Metric) parseLabel(typed string) (key, example string, ok bool) {
	switch text := spelling.Tidy(typed); {
	case m.Recorded:
		return typed, "those that were recorded", validLabel(typed)
	case m.Written.Key == "vlan":
		id, err := strconv.ParseUint(either(text == untagged, "0", text), 10, 16)
		return string(m.KeyOf(nil, &path{VLAN: uint16(id)})), "100 or " + untagged, err == nil && id <= maxVLAN
	case m.lookup == byGroup || text == unlisted:
		key = groupName(text)
		return key, "a group's name in " + m.Written.KeyFile, validLabel(key)
	case m.lookup == byCountry:
		return strings.ToUpper(text), "JP", countryLabel.MatchString(text)
	default:
		return asLabel.ReplaceAllString(text, "AS$1"), "AS64500", asLabel.MatchString(text)
	}
}
