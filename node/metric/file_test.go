package metric_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

func read(t testing.TB, text string) []*treelinev1.Spec {
	t.Helper()
	specs, err := metric.Read("m.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return specs
}

func compile(t testing.TB, text string) *metric.Metric {
	t.Helper()
	m, err := metric.Compile(read(t, text)[0])
	if err != nil {
		t.Fatal(err)
	}
	return m
}

const dns = "name: dns\nvalue: bytes\nkey: src\nmask: 24\npredicate: dst_port == 53 and protocol == \"udp\"\nwindow: 2m\ntolerance: 0.7%\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := read(t, dns)[0]
	if want.GetWindowS() != 120 || want.GetEveryS() != 5 || want.GetMask().GetIpv6() != 48 || want.GetTolerance().GetRelative() != 0.007 {
		t.Fatalf("got %v", want)
	}
	for _, text := range []string{
		"\ufeff" + dns, strings.ReplaceAll(dns, "\n", "\r\n"), strings.ToUpper(dns), strings.ReplaceAll(dns, "\n", "  \n\n"),
		"---\n# DNS\n" + dns + "---\n", strings.Replace(dns, "24", "/24", 1), "- " + strings.ReplaceAll(dns, "\n", "\n  "),
		strings.ReplaceAll(dns, "\n", "\n\t\n"), strings.ReplaceAll(dns, " ", "\u00a0"), "\ufeff# joined by cat\n\ufeff" + dns,
	} {
		if got := read(t, text); len(got) != 1 || !proto.Equal(got[0], want) {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestWhatIsShownCanBeApplied(t *testing.T) {
	for _, text := range []string{
		dns,
		"{name: a, kind: ratio, value: [resent, sent], depth: 0, class: bulk, tolerance: {absolute: 5, share: 0.01%}}",
		"{name: a, value: rtt, key: server_as, key_file: \"it's.mmdb\", edges: [0.5, 2000000], threshold: 1%}",
		"{name: a, kind: distribution, input: record, value: wait, unit: s, decimals: 0, trim: 2, window: 1h, tolerance: exact}",
		"name: a\nvalue: bytes\npredicate: |\n  vlan == 7 // guests\n  or protocol == 'udp'\n",
	} {
		spec := read(t, text)[0]
		if again := read(t, metric.Text(spec))[0]; !proto.Equal(spec, again) {
			t.Errorf("%v came back as %v", spec, again)
		}
	}
}

func TestADroppedBangIsFoundHoweverTheFileIsSaved(t *testing.T) {
	const negated = "name: a\nvalue: bytes\npredicate: ! (vlan == 1)\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(negated)
	for _, text := range []string{
		wide, strings.ReplaceAll(negated, "\n", "\r"), strings.ReplaceAll(negated, "\n", "\r\n"),
		"# pasted\u2028\n" + negated, strings.Replace(negated, "!", "&guests !", 1),
	} {
		if _, err := metric.Read("m.yaml", strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), "YAML drops a leading !") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestMistakesGetALineAndAFix(t *testing.T) {
	for rest, want := range map[string]string{
		"vaule: bytes":                                     `m.yaml:2: unknown field "vaule"; `,
		"value: byts":                                      `m.yaml:2: value: unknown value "byts"; did you mean "bytes"?`,
		"value: bytes\nwindow: 60":                         `m.yaml:3: window: give whole seconds with their unit`,
		"value: bytes\nevery: 7s":                          `m.yaml:3: every: a window of 1m0s is not`,
		"value: bytes\nwindow: 24h":                        `m.yaml:3: window: 24h0m0s cannot be cut`,
		"value: bytes\ntolerance: 1":                       `m.yaml:3: tolerance: give a percentage with its sign`,
		"value: bytes\ntolerance: 100%":                    `m.yaml:3: tolerance: give percentages`,
		"value: bytes\ntolerance:\n  shar: 1%":             `m.yaml:4: unknown field "shar"; did you mean "share"?`,
		"value: bytes\npredicate:":                         `m.yaml:3: predicate is empty`,
		"value: bytes\npredicate: ! (vlan == 1)":           `m.yaml:3: predicate: YAML drops a leading !`,
		"value: bytes\npredicate: !(vlan == 1)":            `m.yaml:3: predicate: YAML drops a leading !`,
		"value: bytes\n\npredicate: ttl == 1":              `m.yaml:4: predicate: unknown field "ttl"`,
		"value: bytes\nNAME: b":                            `m.yaml:3: name is already on line 1`,
		"value: bytes\n\tkey: src":                         `indent with plain spaces`,
		"value: bytes\nkey: [src, dst, src]":               `m.yaml:3: key: src is named twice`,
		"value: bytes\nkey: src_as_name":                   `m.yaml:3: key: src_as_name needs a file`,
		"value: bytes\nkey: src_as\nkey_file: ../a":        `m.yaml:4: key_file: give only the file's name`,
		"value: bytes\nkey: port\nmask: 24":                `m.yaml:4: mask: the metric has no key with addresses`,
		"value: bytes\nkey: src\nmask: 48":                 `m.yaml:4: mask: IPv4 has 32 bits`,
		"value: bytes\nkey: src\nthreshold: 0%":            `m.yaml:4: threshold: give from 0.05%`,
		"value: bytes\nkind: max":                          `m.yaml:2: value: a max cannot take bytes`,
		"value: rtt\nkind: max\nkey: server":               `m.yaml:4: key: a max cannot have a key`,
		"value: rtt\nkey: server\nedges: [2, 1]":           `m.yaml:4: edges: give up to 32 rising numbers`,
		"value: rtt\nkey: server\nedges: 0.0000025":        `m.yaml:4: edges: 0.0000025 has more decimals`,
		"value: n\ninput: record\npredicate: vlan == 1":    `m.yaml:4: predicate: a recorded metric has no traffic`,
		"value: bytes\n---\nname: two words\nvalue: bytes": `m.yaml:4: name: "two words" will not do`,
		"key: src": `m.yaml:1: value: the spec names nothing to measure`,
	} {
		_, err := metric.Read("m.yaml", strings.NewReader("name: a\n"+rest))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%q: got %v, want %s", rest, err, want)
		}
	}
}

func TestTheHashHoldsWhatIsCounted(t *testing.T) {
	hashes := map[uint64]string{}
	for _, rest := range []string{
		"value: bytes, key: src", "value: bytes, key: dst", "value: bytes, key: src, mask: 24", "value: bytes, key: src, mask: 16",
		"value: bytes, key: src, mask: {ipv6: 32}", "value: bytes, key: src, mask: {ipv4: 0, ipv6: 0}", "value: bytes, key: src, predicate: vlan == 1",
		"value: bytes, key: flow", "value: bytes, key: flow, mask: {ipv4: 0, ipv6: 0}",
		"value: bytes, key: src_as, key_file: f, key_digest: aa", "value: bytes, key: src_as, key_file: f, key_digest: bb",
		"value: rtt, key: src", "value: rtt, key: src, edges: 1", "value: rtt, input: record", "value: rtt, input: record, decimals: 1",
		"value: rtt, input: record, unit: s", "value: bytes", "value: bytes, input: record",
	} {
		hash := compile(t, "{name: a, "+rest+"}").Hash()
		if other, taken := hashes[hash]; taken {
			t.Errorf("%q and %q would be added up", rest, other)
		}
		hashes[hash] = rest
	}
	if compile(t, "{name: a, value: bytes, key: src, tolerance: 9%, threshold: 1%, class: bulk}").Hash() != compile(t, "{name: a, value: bytes, key: src}").Hash() {
		t.Error("tuning a metric would empty its window")
	}
}

func TestDefaultsAreThoseOfTheBuiltInMetrics(t *testing.T) {
	want := builtin.Specs(time.Minute)[7]
	got := compile(t, "{name: top_src, value: bytes, key: src}").Spec
	if got.Source = ""; got.Hash() != want.Hash() || got.Tolerance != want.Tolerance || got.Threshold != want.Threshold {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
