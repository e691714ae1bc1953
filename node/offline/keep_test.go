package offline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
	"github.com/treeline-net/treeline/precision"
)

// keep returns a way to ask about what analyze has stored of a capture.
func keep(t *testing.T, pcap []byte, analyze func([]string, offline.Options) error) func(value string, since, until int64) (precision.Range, []kept.Gap) {
	data := t.TempDir()
	path := filepath.Join(data, "a.pcap")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	flows, err := kept.NewImport(data)
	must(err)
	defer flows.Close()
	must(os.WriteFile(path, pcap, 0o600))
	must(analyze([]string{path}, offline.Options{Keep: flows.Begin}))
	must(flows.Commit())
	return func(name string, since, until int64) (precision.Range, []kept.Gap) {
		value, err := partial.ParseValue(name)
		must(err)
		a, err := kept.Ask(t.Context(), data, &scan.Question{Value: value, Since: since, Until: until}, nil)
		must(err)
		return a.Amount(&a.Total.Whole), a.Gaps
	}
}

func TestKeptFlowsHaveTheMinutesOfTheReport(t *testing.T) {
	c, err := packettest.Parse("0s > S\n1ms < SA ack=1\n41ms > A seq=1 ack=1\n59.9s < A seq=1 ack=1 len=100\n" +
		"60s < A seq=101 ack=1 len=200\n1h > udp len=40\n")
	if err != nil {
		t.Fatal(err)
	}
	var report *offline.Report
	ask := keep(t, c.Pcap(), func(paths []string, options offline.Options) (err error) {
		report, err = offline.Analyze(t.Context(), paths, options)
		return err
	})
	for _, m := range report.Minutes {
		if got, _ := ask("bytes", m.Start/1e9, m.Start/1e9+60); got != precision.Exactly(m.Traffic.Bytes) {
			t.Errorf("the minute at %d has %v, want %d", m.Start, got, m.Traffic.Bytes)
		}
	}
	first, end := report.First/1e9, report.Last/1e9+1
	for value, want := range map[string]uint64{"flows": 3, "sessions": 1, "rtt": 1} {
		if got, gaps := ask(value, first, end+5); got != precision.Exactly(want) || len(gaps) != 1 || gaps[0].From != end {
			t.Errorf("%s is %v, want %d; the gaps are %v", value, got, want, gaps)
		}
	}
}

func TestKeptExportsHoldWhatPassed(t *testing.T) {
	var report *offline.ExportReport
	ask := keep(t, netflowtest.Pcap(netflowtest.NetFlow5(0, 100, 1)), func(paths []string, options offline.Options) (err error) {
		report, err = offline.Exports(t.Context(), paths, netflow.Rates{}, options)
		return err
	})
	got, gaps := ask("bytes", 0, report.Last/1e9+1)
	if report.IPBytes == 0 || got != report.Passed.Bytes || len(gaps) == 0 {
		t.Errorf("got %v, with the gaps %v; the report has %v", got, gaps, report.Passed)
	}
}
