package metric

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// ParseKey gives the keys, as windows hold them, that a person means by some
// text. There is one, or one for each band of a distribution.
func (m *Metric) ParseKey(text string) ([]string, error) {
	if m.Kind != aggregate.Keyed {
		return nil, fmt.Errorf("%s has no keys; ask about a metric that has, like top_dst", m.Name)
	}
	if m.key != nil {
		if err := m.key.CheckTyped(text); err != nil {
			return nil, err
		}
	} else if err := m.Mask.CheckText(text); err != nil {
		return nil, err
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

// Filter writes the predicate that picks the traffic of a key, as an answer prints that.
func (m *Metric) Filter(text string) (string, error) {
	if m.key == nil {
		return "", fmt.Errorf("%s has no keys of traffic; ask about a metric that has, like top_dst", m.Name)
	}
	if _, err := m.ParseKey(text); err != nil {
		return "", err
	}
	return m.key.Filter(m.key.Split(text)), nil
}

func (m *Metric) parseKey(typed string) (key, example string, ok bool) {
	switch {
	case m.Recorded:
		return typed, "those that were recorded", validLabel(typed)
	case floodkey.Keys(&m.Spec):
		k, ok := floodkey.Parse(typed)
		return string(k.Append(nil)), `"192.0.2.0/24 packets"`, ok
	case m.keyKind == aggregate.BySite:
		site, err := dht.ParseSite(spelling.Tidy(typed))
		return string(site), "jp/chubu/nagaoka", err == nil
	case m.keyKind == aggregate.ByArea:
		name, area := aggregate.SplitAreaKey(strings.TrimSpace(typed))
		site, err := dht.ParseSite(spelling.Tidy(string(name)))
		return aggregate.AreaKey(site, strings.TrimSpace(area)), `"jp/chubu/nagaoka 10.0.0.7"`, err == nil && area != ""
	}
	key, example, ok = m.key.Parse(typed)
	if m.keyKind == flowkey.DestinationPrefix && ok { // which has the prefix's whole bytes alone
		prefix, _ := netip.ParsePrefix(flowkey.Prefix.Format(key))
		key = key[:prefix.Bits()/8]
	}
	return key, example, ok
}
