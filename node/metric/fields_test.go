package metric_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
)

// measure gives the answer of the metric m at a site that has seen some datagrams.
func (s *shelf) measure() ([]datagram, *site.Site, *aggregate.Answer) {
	all, c := datagrams(300)
	site, m := s.site("", nil), s.Current().Find("m")
	for i := range c.Frames {
		site.Add(&c.Frames[i])
	}
	site.Tick(firstTick + 5)
	w := site.Window(m.Hash())
	var focus []string // as a tree's would be
	for _, k := range w.Answer("a").Top {
		focus = append(focus, k.Key)
	}
	answer, err := aggregate.Combine(m.Spec, dht.Root, w.Tick(), dht.Set{"a"}, []aggregate.Report{w.Read("a", focus)}, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	return all, site, answer
}

func TestKeysOfSeveralFieldsAndFiles(t *testing.T) {
	s := newShelf(t)
	s.save("groups.csv", "192.0.2.0/24 acme")
	s.save("as.mmdb", mmdb(t, map[string]mmdbtype.Map{
		"198.51.100.0/24": {"autonomous_system_number": mmdbtype.Uint32(64500), "autonomous_system_organization": mmdbtype.String("Example, Inc.")},
	}))
	s.want(`{name: m, value: bytes, key: [Client_Group, server_as_name, src_port, direction], key_file: [groups.csv, as.mmdb],
		predicate: server_as == 64500}`, "created")
	all, site, _ := s.measure()
	want := map[string]float64{}
	for _, d := range all {
		group := map[bool]string{true: "acme", false: "(unlisted)"}[d.client.Addr().String() == "192.0.2.7"]
		if d.client.Addr().Is4() {
			want[fmt.Sprintf("%s | AS64500 Example, Inc. | udp/%d | (unknown)", group, d.src.Port())] += float64(d.size)
		}
	}
	if got := s.cells(site, "m"); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	exported := flowkey.Path{Dst: netip.MustParseAddrPort("10.0.0.1:53"), Route: &flowkey.Route{DstAS: 64500}}
	if m := s.Current().Find("m"); !strings.Contains(m.Key.Format(string(m.KeyOf(nil, &exported))), "AS64500 Example, Inc.") {
		t.Error("an exported AS has no name")
	}
	s.want("{name: m, value: bytes, key: 'src_group, dst_country', key_file: groups.csv}", "dst_country needs a file")
	s.save("long.csv", "192.0.2.0/24 "+strings.Repeat("a", 128))
	s.want("{name: m, value: bytes, key: [src_group, dst_group], key_file: long.csv}", "shorter names of groups")
	s.want("{name: m, value: bytes, key: [src_group, dst_group], key_file: groups.csv}", "changed")
}

func TestARatioByKey(t *testing.T) {
	s := newShelf(t)
	s.want("{name: m, kind: ratio, value: [bytes, packets], key: client_prefix, threshold: 5%}", "created")
	all, _, answer := s.measure()
	bytes, packets := map[string]float64{}, map[string]float64{}
	for _, d := range all {
		prefix, _ := d.client.Addr().Prefix(map[bool]int{true: 24, false: 48}[d.client.Addr().Is4()])
		bytes[prefix.String()] += float64(d.size)
		packets[prefix.String()]++
	}
	for _, d := range answer.Distributions {
		b, p := bytes[d.Key], packets[d.Key]
		want := []aggregate.Value{
			{Name: "ratio", Unit: aggregate.Fraction, Known: true, Lo: b / p, Hi: b / p},
			{Name: "bytes", Unit: aggregate.Bytes, Known: true, Lo: b, Hi: b},
			{Name: "packets", Unit: aggregate.Count, Known: true, Lo: p, Hi: p},
		}
		if !slices.Equal(d.Values, want) {
			t.Errorf("%s: got %v, want %v", d.Key, d.Values, want)
		}
	}
	if len(answer.Distributions) != len(bytes) {
		t.Errorf("got %d keys, want %d", len(answer.Distributions), len(bytes))
	}
}

func TestASiteThatCannotJudgeAPredicateIsMissing(t *testing.T) {
	s := newShelf(t)
	for where, sites := range map[string]int{
		`in_interface == 3`: 0, `src_as != 64500`: 0, `direction == "in"`: 0,
		`exporter == "192.0.2.1" and in_interface == 3`: 1, `in_interface == "(unknown)"`: 1, `dscp == "ef"`: 1,
	} {
		s.apply("{name: m, value: bytes, predicate: " + where + "}")
		if _, _, answer := s.measure(); answer.Sites != sites {
			t.Errorf("%s: covers %d sites, want %d", where, answer.Sites, sites)
		}
	}
}
