package metric_test

import (
	"fmt"
	"testing"
)

// These hashes are those that the first release gives. History and a rolling upgrade rest on them.
func TestReleasedSpecsKeepTheirHashes(t *testing.T) {
	s := newShelf(t)
	s.save("a,b.csv", "192.0.2.0/24 acme")
	for spec, want := range map[string]string{
		`{name: a, value: bytes, key: client}`: "eb9653470eeb7a57",
		`{name: b, value: bytes, key: dst_prefix, predicate: 'DST_PORT == 53 and src in "10.0.0.0/8"'}`: "8b625fff5370f19e",
		`{name: c, value: packets, key: server_port}`:                                                   "2603fa5b57936ba4",
		`{name: d, value: bytes, key: port}`:                                                            "e193b9886d89e79e",
		`{name: e, value: bytes, key: flow, mask: 16}`:                                                  "8f8056399b125d65",
		`{name: f, value: sessions, key: vlan}`:                                                         "4e6b3bc3fc9a4f8c",
		`{name: g, value: bytes, key: src_group, key_file: 'a,b.csv'}`:                                  "953ad30838613160",
		`{name: h, value: rtt, key: server, mask: 20, edges: [10, 50]}`:                                 "4989d31d363394bc",
		`{name: i, input: record, value: hits, key: page_prefix}`:                                       "97f28998eab881ae",
		`{name: j, kind: ratio, value: [resent, sent], predicate: vlan == 7}`:                           "57331ccd96df70d1",
	} {
		s.want(spec, "created")
		if got := fmt.Sprintf("%016x", s.Current().Find(read(t, spec)[0].GetName()).Hash()); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
