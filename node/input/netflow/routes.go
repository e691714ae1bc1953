package netflow

import (
	"bytes"
	"net/netip"
	"time"

	vocabulary "github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// Routers repeat the names of their interfaces every few minutes, or at worst every few hours.
var nameRetention = retention{keep: 24 * time.Hour, most: 1 << 17}

const (
	sharedBits = 12
	// sflowInternal is the index that sFlow gives the switch itself.
	sflowInternal = 1<<30 - 1
)

// routes gives the names of interfaces to the routes of records, and lets equal routes share their memory.
type routes struct {
	names   recent[port, string]
	shared  []sharedRoute // by hash; nil until it is needed
	edition int           // of the names
	unnamed bool          // some record's interface has had no name
	belated bool          // and a name has come since
}

// A port is one interface of an exporter.
type port struct {
	exporter netip.Addr
	index    uint32
}

type sharedRoute struct {
	route, reverse *flowkey.Route
	named          flowkey.Columns
	known          flowkey.Columns
	edition        int
}

func (s *sharedRoute) back() *flowkey.Route {
	if s.reverse == nil {
		s.reverse = s.route.Reverse()
	}
	return s.reverse
}

// name takes an interface's name as it was sent: in a field of fixed size, zeros follow it.
func (rs *routes) name(of port, sent []byte, now int64) {
	sent, _, _ = bytes.Cut(sent, []byte{0})
	name := vocabulary.Name(string(sent))
	if name == "" {
		return
	}
	if before, _ := rs.names.get(of); before != name {
		rs.edition++
		rs.belated = rs.belated || rs.unnamed && before == ""
	}
	rs.names.put(of, name, now, nameRetention)
}

// share gives a route like way, with its names. The result is good until the next call.
func (rs *routes) share(way *flowkey.Route, known flowkey.Columns) *sharedRoute {
	if rs.shared == nil {
		rs.shared = make([]sharedRoute, 1<<sharedBits)
	}
	known &= indexColumns
	s := &rs.shared[hashOf(way)>>(64-sharedBits)]
	if s.route != nil && s.edition == rs.edition && s.known == known {
		way.InName, way.OutName = s.route.InName, s.route.OutName
		if *way == *s.route {
			return s
		}
	}
	route := *way
	*s = sharedRoute{route: &route, known: known, edition: rs.edition}
	route.InName = rs.nameOf(port{way.Exporter, way.In}, known&flowkey.InIndex != 0)
	route.OutName = rs.nameOf(port{way.Exporter, way.Out}, known&flowkey.OutIndex != 0)
	if route.InName != "" {
		s.named |= flowkey.InName
	}
	if route.OutName != "" {
		s.named |= flowkey.OutName
	}
	return s
}

// nameOf is empty if the name is not known.
func (rs *routes) nameOf(of port, known bool) string {
	switch {
	case !known:
		return ""
	case of.index == 0 || of.index == sflowInternal: // the packets were dropped or flooded, or were the router's own
		return flowkey.None
	}
	name, named := rs.names.get(of)
	rs.unnamed = rs.unnamed || !named
	return name
}

// hashOf reads the parts in which routes differ most. One that collides costs only an allocation.
func hashOf(way *flowkey.Route) uint64 {
	const golden = 0x9e3779b97f4a7c15
	exporter := way.Exporter.As16()
	hash := (be.Uint64(exporter[8:]) ^ uint64(way.In)<<32 ^ uint64(way.Out)<<16) * golden
	return (hash ^ hash>>32 ^ uint64(way.SrcAS)<<32 ^ uint64(way.DstAS)) * golden
}

// takeName reads an option record that may name an interface.
func (d *Decoder) takeName(t *template, v *values) {
	if index := t.first(ingress, egress); index != skipped && t.has(interfaceName) {
		d.routes.name(port{d.from.address, uint32(v.number[index])}, v.bytes[interfaceName], d.now)
	}
}
