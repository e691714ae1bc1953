package offlinecmd

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

// exportCapture writes a capture of the datagrams, and returns its path.
func exportCapture(t *testing.T, datagrams ...[]byte) string {
	path := filepath.Join(t.TempDir(), "exports.pcap")
	if err := os.WriteFile(path, x.Pcap(datagrams...), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnalyzeFlows(t *testing.T) {
	at := func(sequence int) x.Stream { return x.Stream{Version: 9, Sequence: sequence} }
	record := x.Flow(1000, 2, x.Number(48, 1))
	path := exportCapture(t,
		at(0).Message(x.Data(256, record)), // sent before its template
		at(1).Whole(256, record),           // before its rate
		at(2).Message(at(2).Options(300, x.Number(1, 0), x.Number(48, 1), x.Number(50, 100))),
		x.NetFlow5(0, 0, 1), // with no rate
		x.NetFlow5(0, 0, 1), // a copy
	)
	for args, wanted := range map[string][]string{
		"--json": {
			`"flows":{"records":2,"bytes":2000,"packets":4,"scaled_bytes":101000,"scaled_packets":202,"undecoded_sets":1,"sampled":true,`,
			`"top_dst":[{"key":"192.0.2.7","bytes":101000,`, `"duplicates":1`, `"rtt_ms":null`, `"sessions":null,"minutes"`, "template had not come: 1;",
		},
		"--json --keep-duplicates": {`"records":3,`, `"duplicates":0`},
		"--json --sampling-rate 5": {`"scaled_bytes":105000`},
		"":                         {"202 IP packets (101 kB), estimated from samples", "NetFlow v5, NetFlow v9"},
	} {
		var out bytes.Buffer
		cmd := AnalyzeCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(append(strings.Fields(args), "--flows", path))
		err := cmd.ExecuteContext(t.Context())
		for _, want := range wanted {
			if err != nil || !strings.Contains(out.String(), want) {
				t.Errorf("%s: %v; no %s in %s", args, err, want, &out)
			}
		}
	}
}

func TestCountsThatRecordsLackAreNull(t *testing.T) {
	for element, want := range map[int]string{
		231: `"ip_packets":null,"ip_bytes":7,`, 2: `"ip_packets":7,"ip_bytes":null,`, 230: `"ip_packets":null,"ip_bytes":null,`,
	} {
		var out bytes.Buffer
		cmd := AnalyzeCommand()
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs([]string{"--json", "--flows", exportCapture(t, x.Stream{Version: 9}.Whole(256, []x.Field{x.Number(element, 7)}))})
		if err := cmd.ExecuteContext(t.Context()); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("element %d: %v; no %s in %s", element, err, want, &out)
		}
	}
}

func TestAnalyzeFlowsGivesTheRangeThatPassed(t *testing.T) {
	// Each datagram has 30 records of 2 packets and 1,000 bytes.
	datagrams := func(rate int, numbers ...int) (all [][]byte) {
		for _, n := range numbers {
			all = append(all, x.NetFlow5(30*n, rate, 30))
		}
		return all
	}
	for name, c := range map[string]struct {
		datagrams  [][]byte
		json, text string
	}{
		"whole": {
			datagrams(0, 0, 1),
			`"passed":{"confidence":1,"unbounded":null,"bytes":{"lo":60000,"hi":60000},"packets":{"lo":120,"hi":120},` +
				`"top_src":[{"key":"198.51.100.1","lo":60000,"hi":60000}]`, "120 IP packets (60.0 kB)",
		},
		"sampled": {
			datagrams(100, 0, 1),
			`"confidence":0.999,"unbounded":null,"bytes":{"lo":2995025,"hi":10145110}`,
			"packets, with 99.9% confidence",
		},
		"one is lost": {
			datagrams(0, 0, 1, 2, 3, 4, 5, 6, 8),
			`"top_dst":[{"key":"192.0.2.7","lo":240000,"hi":462978}]`, "240 to 463 kB",
		},
		"out of order":  {datagrams(0, 0, 2, 1, 3), `"confidence":1,"unbounded":null`, "240 IP packets"},
		"too few known": {datagrams(0, 0, 2), `"bytes":{"lo":60000,"hi":null}`, "60.0 kB or more"},
	} {
		path := exportCapture(t, c.datagrams...)
		for format, want := range map[string]string{"--json": c.json, "--html": c.text, "--json=false": c.text} {
			var out bytes.Buffer
			cmd := AnalyzeCommand()
			cmd.SetOut(&out)
			cmd.SetErr(&out)
			cmd.SetArgs([]string{format, "--flows", path})
			if err := cmd.ExecuteContext(t.Context()); err != nil || !strings.Contains(out.String(), want) {
				t.Errorf("%s, %s: %v; no %s in %s", name, format, err, want, &out)
			}
		}
	}
}
