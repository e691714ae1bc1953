package scenario_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

func parse(t *testing.T, text string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, name := range scenario.Builtins() {
		file, _ := scenario.Builtin(name)
		clean := string(file)
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		read := func(text string) []byte {
			s := parse(t, text)
			s.Rules = strings.ToLower(strings.Join(strings.Fields(s.Rules), " ")) // they are kept as spelt
			all, _ := json.Marshal(s)
			return all
		}
		want := read(clean)
		for _, variant := range []string{
			"\ufeff" + clean, wide, strings.ToUpper(clean), "---\n" + clean + "---\n",
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "  \n\n"),
			strings.ReplaceAll(clean, "\n", "\n\t\n"), strings.ReplaceAll(clean, " ", "\u00a0"),
		} {
			if got := read(variant); string(got) != string(want) {
				t.Errorf("%q gives\n%s, want\n%s", variant, got, want)
			}
		}
	}
}

func TestMistakesGetALineAndAFix(t *testing.T) {
	for text, want := range map[string]string{
		"durration: 90s":              `:2: unknown field "durration"; did you mean "duration"?`,
		"flows:\n  ratee: 5":          `:3: unknown field "ratee"; did you mean "rate"?`,
		"links: {colour: red}":        `:2: unknown field "colour"; choose from preset, delay, jitter, bandwidth, loss`,
		"links: 5g":                   `:2: unknown kind of link "5g"; choose from 3g, 4g, backbone, datacentre, internet`,
		"links: datacenter":           `did you mean "datacentre"?`,
		"links: {bandwidth: 10 Mb/s}": `:2: "10 mb/s" is no bandwidth in bits; write it like 10 Mbit/s`,
		"links: {loss: 5}":            `:2: "5" is no share from 0% to 100%; write it like 30% or 0.3`,
		"duration: 90":                `:2: "90" is no duration; write it like 90s`,
		"duration: 30s":               `:2: costs are counted after the first window; set a duration of over 1m0s`,
		"sites: many":                 `:2: this must be a whole number`,
		"sites: 2.5":                  `:2: this must be a whole number`,
		"metrics: [{depth: 0.5}]":     `:2: this must be a whole number`,
		"<<: {captures: Nowhere}":     `:2: Nowhere is no folder`,
		"<<: &a {<<: *a}":             `nested over 32 deep`,
		"sites: 0":                    `:2: sites is 0; set it to a value from 1 to 50000`,
		"sites: 2\nSites: 3":          `:3: mapping key "sites" already defined at line 2`,
		"faults: [" + strings.Repeat("{},", 1001) + "]": "over 1000 faults",
		"sites: 2\nsites: 3":                            `:3: mapping key "sites" already defined at line 2; remove one of the two`,
		"flows: {rate: .nan}":                           `:2: rate is NaN; set it`,
		"flows: 3":                                      `:2: this must be a mapping of the fields rate, site_skew,`,
		"flows:\n\trate: 5":                             `:3: found character that cannot start any token; check the brackets, indent with plain spaces`,
		"walks: {step: 1}\nflows: {}":                   `it has 2 workloads`,
		"names:\n- a\n- a/b":                            `:3: a cannot be both a site and the zone`,
		"names:\n- a\n- A":                              `:4: a is named twice`,
		"metrics:\n- traffic\n- rtt":                    `:4: unknown metric for this workload "rtt"; choose from traffic, top_dst`,
		"captures: nowhere":                             `:2: nowhere is no folder`,
		"faults:\n- {do: crush}":                        `:3: unknown fault "crush"; did you mean "crash"?`,
		"faults:\n- {do: crash}":                        `:3: "" names no sites; give a site like z1/s01`,
		"faults:\n- {do: skew, sites: /}":               `:3: a skew, and no other fault, takes by or up_to`,
		"faults:\n- {do: crash, at: 1h}":                `:3: at is 1h0m0s; set it to a value from 0s to 3m0s`,
		"---\nsites: 3":                                 ` holds more than one document`,
	} {
		_, err := scenario.Parse("test.yaml", strings.NewReader("base: backbone\n"+text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestMistakesInFeedsAndPaths(t *testing.T) {
	const path = "- {from: z1, through: [z2/s02], share: 60%}\n"
	for text, want := range map[string]string{
		"feeds:\n- {by: sflow}":                                `:3: "" names no sites`,
		"feeds:\n- {sites: /, by: sflo}":                       `:3: unknown kind of feed "sflo"; did you mean "sflow"?`,
		"feeds:\n- {sites: /, sampling: 10}":                   `:3: a capture is not sampled`,
		"feeds:\n- {sites: /, loss: 1%}":                       `:3: a capture has no exports to lose`,
		"feeds:\n- {sites: /, by: sflow, sampling: -1}":        `:3: sampling is -1; set it`,
		"feeds:\n- {sites: /, by: sflow, active_timeout: 5s}":  `:3: sflow has no timeouts`,
		"feeds:\n- {sites: /, by: ipfix, drops: 1%}":           `:3: ipfix tells of no drops`,
		"feeds:\n- {sites: /, by: ipfix, active_timeout: 31m}": `:3: active_timeout is 31m0s; set it`,
		"walks: {step: 1}\nfeeds: [{sites: /}]":                `:3: feeds go with the workload flows`,
		"flows: {steady: -1}":                                  `:2: steady is -1; set it`,
		"flows: {steady: 1, surge: {at: 1s, share: 1%}}":       `:2: a surge cannot go with`,
		"paths:\n- {through: [z1/s01], share: 1%}":             `:3: "" names no sites`,
		"paths:\n- {from: z1, share: 1%}":                      `:3: a path needs sites to go through`,
		"paths:\n- {from: z1, through: [z2], share: 1%}":       `:3: "z2" is no site`,
		"paths:\n- {from: z1, through: [z2/s02]}":              `:3: no flow takes this path`,
		"paths:\n" + path + path:                               `:4: the paths take over 100% of the flows of z1/s01`,
	} {
		_, err := scenario.Parse("test.yaml", strings.NewReader("base: backbone\n"+text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestAFolderKeepsItsCaseAndIsBesideTheFile(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"Monday/jp/Tokyo.pcap": "", "mine.yaml": "Duration: 2m\nCaptures: Monday"} {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := scenario.Load(filepath.Join(folder, "mine.yaml"))
	if err != nil || !slices.Equal(s.Roster().Sites(), dht.Set{"jp/tokyo"}) || len(s.Specs()) != 10 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestChurnHasItsFaults(t *testing.T) {
	s := parse(t, "{base: churn, sites: 100}")
	shape := dht.NewShape(s.Roster())
	sites, times := map[scenario.Action][]dht.Site{}, map[scenario.Action]time.Duration{}
	for _, change := range s.Changes(1) {
		for _, site := range change.Sites {
			sites[change.Do], times[change.Do] = append(sites[change.Do], s.Roster().Sites()[site]), change.At
		}
	}
	crashed := dht.NewSet(sites[scenario.Crash]...)
	if len(crashed) != 10 || !slices.Equal(crashed, dht.NewSet(sites[scenario.Restart]...)) || times[scenario.Restart] > 120*time.Second {
		t.Errorf("%v crash and %v restart", crashed, sites[scenario.Restart])
	}
	for _, spec := range s.Specs() {
		if root := shape.Rank(spec.Name, dht.Root)[0]; !crashed.Has(root) {
			t.Errorf("%s, the root of %s, does not crash", root, spec.Name)
		}
	}
	cut := sites[scenario.Partition]
	zone, _ := shape.Parent(cut[0].Vertex())
	if !slices.Equal(cut, shape.Sites(zone)) || times[scenario.Heal]-times[scenario.Partition] != 30*time.Second || len(sites[scenario.Skew]) != 5 {
		t.Errorf("got %v at %v", sites, times)
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range []string{"backbone", "churn", "volatile", "either"} {
		file, _ := scenario.Builtin(name)
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if lower := strings.ToLower(string(text)); strings.Contains(lower, "captures") || strings.Contains(lower, ".rules") {
			t.Skip("it would read other files")
		}
		if s, err := scenario.Parse("fuzz.yaml", bytes.NewReader(text)); err == nil {
			s.Changes(1)
		} else if !strings.HasPrefix(err.Error(), "fuzz.yaml") {
			t.Errorf("%v names no file", err)
		}
	})
}

func TestAnchorsKeepLetterCase(t *testing.T) {
	const head = "{duration: 2m, sites: 2, rules: 'EVENT Login(user text); DERIVE Seen(l.user) PATTERN Login l;', events: "
	want := parse(t, head+"[{type: Login, rate: 1, fields: {user: Ann}}, {type: Login, rate: 1, fields: {user: Ann}}]}")
	for _, events := range []string{
		"[&e {type: Login, rate: 1, fields: {user: Ann}}, *e]",
		"[&e {type: Login, rate: 1, fields: {user: Ann}}, {<<: *e}]",
		"[{type: Login, rate: 1, fields: &f {user: Ann}}, {type: Login, rate: 1, fields: *f}]",
		"[{type: Login, rate: 1, fields: {user: &u Ann}}, {type: Login, rate: 1, fields: {user: *u}}]",
	} {
		if got := parse(t, head+events+"}"); !reflect.DeepEqual(got.Events, want.Events) {
			t.Errorf("%s gives %v, want %v", events, got.Events, want.Events)
		}
	}
}

func TestAFileReplacesItsBasesSitesAndWorkload(t *testing.T) {
	if s := parse(t, "{base: either, sites: 3, events: [{type: A, rate: 1}]}"); len(s.Roster().Sites()) != 3 {
		t.Errorf("the sites are %v", s.Roster().Sites())
	}
	if s := parse(t, "{base: backbone, walks: {step: 1}}"); len(s.Specs()) != 1 || s.Specs()[0].Name != "level" {
		t.Errorf("the metrics are %v", s.Specs())
	}
}

func TestTheEndOfAFaultLeavesAnotherInForce(t *testing.T) {
	for faults, want := range map[string]string{
		"{do: crash, at: 10s, for: 60s}, {do: crash, at: 20s, for: 5s}":                   "10s crash, 20s crash, 1m10s restart",
		"{do: crash, at: 10s}, {do: crash, at: 20s, for: 5s}":                             "10s crash, 20s crash",
		"{do: crash, at: 10s}, {do: restart, at: 15s}, {do: crash, at: 20s, for: 5s}":     "10s crash, 15s restart, 20s crash, 25s restart",
		"{do: skew, by: 1s, at: 10s, for: 60s}, {do: skew, by: 2s, at: 20s, for: 5s}":     "10s skew 1s, 20s skew 2s, 25s skew 1s, 1m10s skew 0s",
		"{do: link, link: 4g, at: 10s, for: 15s}, {do: link, link: 3g, at: 20s, for: 9s}": "10s link 35ms, 20s link 100ms, 25s link 100ms, 29s link 10ms",
	} {
		var got []string
		for _, c := range parse(t, "{base: backbone, sites: 1, faults: ["+strings.ReplaceAll(faults, "{", "{sites: /, ")+"]}").Changes(1) {
			to := map[scenario.Action]string{scenario.Skew: " " + c.Skew.String(), scenario.SetLink: " " + c.Link.Delay.String()}
			got = append(got, c.At.String()+" "+string(c.Do)+to[c.Do])
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%s gives %s, want %s", faults, got, want)
		}
	}
}
