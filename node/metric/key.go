package metric

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// What a key file can give for an address.
const (
	byGroup   = "group"
	byAS      = "as"
	byCountry = "country"
)

const untagged = "untagged"

// keyNames lists the keys of traffic. Most are an end, alone or with an aspect of it.
var keyNames = func() []string {
	names := []string{"flow", "port", "vlan"}
	for _, end := range slices.Sorted(maps.Keys(ends)) {
		for _, aspect := range []string{"", "_prefix", "_port", "_" + byGroup, "_" + byAS, "_" + byCountry} {
			names = append(names, end+aspect)
		}
	}
	return names
}()

func (m *Metric) setKey(w *treelinev1.Spec) error {
	if err := m.checkKey(w); err != nil {
		return err
	}
	side, aspect, _ := strings.Cut(either(m.Recorded, "", w.Key), "_")
	end, lookedUp := ends[side], aspect == byGroup || aspect == byAS || aspect == byCountry
	w.KeyFile = strings.TrimSpace(w.KeyFile)
	switch {
	case w.Mask != nil && w.Key != "flow" && (end == nil || aspect != "" && aspect != "prefix"):
		return mistake("mask", "the metric has no key with addresses in it; remove the mask, or use a key like src")
	case !lookedUp && (w.KeyFile != "" || w.KeyDigest != ""):
		return mistake("key_file", "only a key like src_group, src_as or src_country reads a file; "+
			"change the key, or remove this")
	case lookedUp && w.KeyFile == "":
		example := either(aspect == byGroup, "customers.csv", aspect+".mmdb")
		return mistake("key", "%s needs a file; add a line like key_file: %s", w.Key, example)
	case lookedUp && (!filepath.IsLocal(w.KeyFile) || strings.ContainsAny(w.KeyFile, `/\`)):
		return mistake("key_file", "give only the file's name, and put the file in each node's --key-files folder")
	}
	if w.Mask != nil || aspect == "prefix" {
		mask := cmp.Or(w.Mask, &treelinev1.Mask{})
		w.Mask = &treelinev1.Mask{Ipv4: cmp.Or(mask.Ipv4, new(uint32(24))), Ipv6: cmp.Or(mask.Ipv6, new(uint32(48)))}
		if w.Mask.GetIpv4() > 32 || w.Mask.GetIpv6() > 128 {
			return mistake("mask", "IPv4 has 32 bits and IPv6 128; write it like {ipv4: 24, ipv6: 48}")
		}
	}

	switch {
	case w.Key == "":
		return nil
	case m.Recorded:
		m.keyKind = aggregate.ByLabel
	case lookedUp:
		m.keyKind, m.lookup = aggregate.ByLabel, aspect
	default:
		m.keyKind, m.KeyOf = keyOfPath(w, end, aspect)
	}
	m.Kind, m.Key = aggregate.Keyed, m.keyKind
	return nil
}

func (m *Metric) checkKey(w *treelinev1.Spec) error {
	switch {
	case w.Key == "":
		return nil
	case m.Kind != aggregate.Sum && m.Kind != aggregate.Distribution:
		return mistake("key", "a %s cannot have a key; "+
			"use a sum or a distribution, or pick one key's traffic with a predicate", w.Kind)
	case len(w.Values) > 1:
		return mistake("key", "a metric with a key takes one value; write a metric for each")
	case m.Recorded:
		return checkName("key", w.Key)
	case !slices.Contains(keyNames, w.Key):
		return blame("key", unknown("key", w.Key, keyNames))
	}
	return nil
}

func keyOfPath(
	w *treelinev1.Spec, end func(*path) netip.AddrPort, aspect string,
) (aggregate.KeyKind, func([]byte, *path) []byte) {
	prefixOf := func(end netip.AddrPort) netip.Prefix { return masked(end.Addr(), w.Mask) }
	switch {
	case w.Key == "flow" && w.Mask != nil:
		return flowkey.Flow, func(key []byte, p *path) []byte {
			src := netip.AddrPortFrom(prefixOf(p.Src).Addr(), p.Src.Port())
			dst := netip.AddrPortFrom(prefixOf(p.Dst).Addr(), p.Dst.Port())
			return flowkey.Flow.Append(key, &path{Src: src, Dst: dst, Protocol: p.Protocol})
		}
	case w.Key == "vlan":
		return aggregate.ByLabel, func(key []byte, p *path) []byte {
			if p.VLAN == 0 {
				return append(key, untagged...)
			}
			return strconv.AppendUint(key, uint64(p.VLAN), 10)
		}
	case end == nil:
		return flowkey.Kind(w.Key), flowkey.Kind(w.Key).Append
	case aspect == "port":
		return flowkey.ServicePort, func(key []byte, p *path) []byte {
			return flowkey.ServicePort.Append(key, &path{Protocol: p.Protocol, ServicePort: end(p).Port()})
		}
	case w.Mask != nil:
		return flowkey.Prefix, func(key []byte, p *path) []byte { return flowkey.AppendPrefix(key, prefixOf(end(p))) }
	}
	return flowkey.Source, func(key []byte, p *path) []byte { return flowkey.Source.Append(key, &path{Src: end(p)}) }
}

// use completes a metric whose keys come from a file.
func (m *Metric) use(t *table) {
	side, _, _ := strings.Cut(m.Written.Key, "_")
	end := ends[side]
	m.KeyOf = func(key []byte, p *path) []byte { return append(key, t.label(end(p).Addr())...) }
}

const maxEdges = 32

var defaultEdges = []float64{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000}

// setBands makes a distribution with a key count the samples of each key and band.
func (m *Metric) setBands(w *treelinev1.Spec) error {
	if w.Key == "" || !m.takesSamples() {
		if len(w.Edges) > 0 {
			return mistake("edges", "only a distribution with a key has bands; remove it")
		}
		return nil
	}
	if len(w.Edges) == 0 {
		w.Edges = defaultEdges
	}
	var edges []uint64
	unit := strings.TrimRight(" "+m.Unit, " ")
	for i, edge := range w.Edges {
		scaled := math.Round(edge * m.PerUnit)
		if i == maxEdges || !within(scaled, 0, maxNumber) || i > 0 && uint64(scaled) <= edges[i-1] {
			return mistake("edges", "give up to %d rising numbers, none negative, like [10, 50, 200]", maxEdges)
		}
		if scaled/m.PerUnit != edge { // rounded, it would put samples in a band that does not hold them
			return mistake("edges", "%s has more decimals than the samples; round it", numberText(edge))
		}
		from := "up"
		if i > 0 {
			from = numberText(w.Edges[i-1])
		}
		edges = append(edges, uint64(scaled))
		m.Bands = append(m.Bands, aggregate.Band{Name: fmt.Sprintf("%s to %s%s", from, numberText(edge), unit), Edge: edge})
	}
	m.Bands = append(m.Bands, aggregate.Band{Name: "over " + numberText(w.Edges[len(edges)-1]) + unit, Edge: math.Inf(1)})
	m.Key, m.Values = aggregate.ByLabel, []string{"samples"}
	m.Band = func(key []byte, sample uint64) []byte {
		band, _ := slices.BinarySearch(edges, sample)
		key = append(key[:0], m.keyKind.Format(string(key))...)
		return append(append(key, aggregate.BandSeparator...), m.Bands[band].Name...)
	}
	return nil
}
