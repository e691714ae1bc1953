package ask_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/query/ask"
)

func TestEveryListedValueCanBeAsked(t *testing.T) {
	for _, name := range ask.Vocabulary().GetValues() {
		if value, err := partial.ParseValue(name); err != nil || value.Name != name {
			t.Errorf("%s reads as %q, %v", name, value.Name, err)
		}
	}
}

func TestTheQuestionOfAMetric(t *testing.T) {
	for _, c := range []struct{ spec, key, want string }{
		{"value: packets, key: [src, dst_port], predicate: vlan == 7", "192.0.2.1 | udp/53",
			`true [packets] vlan == 7; src == "192.0.2.1" and dst_port == "udp/53"`},
		{"kind: ratio, value: [resent, sent], key: src", "192.0.2.1", `true [retransmits resent sent] ; src == "192.0.2.1"`},
		{"kind: ratio, value: [ended, sessions]", "", "true [ended sessions] ; "},
		{"value: rtt, key: server", "192.0.2.1", `true [rtt] ; server == "192.0.2.1"`},
		{"input: record, value: logins, key: page", "", "false [bytes] ; "},
		{"input: record, value: logins, key: page", "/", "has no keys of traffic"},
		{"value: bytes, key: src", "tea", "is no key of m"},
	} {
		specs, err := metric.Read("m.yaml", strings.NewReader("{name: m, "+c.spec+"}"))
		if err != nil {
			t.Fatal(err)
		}
		m, err := metric.Compile(specs[0])
		if err != nil {
			t.Fatal(err)
		}
		q, err := ask.OfMetric(m, c.key)
		got := fmt.Sprintf("%t %s %s; %s", q.GetOfTraffic(), q.GetValues(), q.GetWhere(), q.GetFilter())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s, key %q: got %s, want %s", c.spec, c.key, got, c.want)
		}
	}
}
