package offlinecmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// threeMinutes captures each second's datagram, of a link that is 20% used in the first minute and full after it.
func threeMinutes(t *testing.T, datagram func(second int, share float64) []byte) string {
	var c packettest.Capture
	start := packettest.Start - packettest.Start%int64(time.Minute)
	for second := range 170 {
		share := 1.0
		if second < 60 {
			share = 0.2
		}
		frame := x.Frame(datagram(second, share))
		c.Frames = append(c.Frames, packet.Frame{Time: start + int64(second)*1e9 + 5e8, Data: frame, Length: len(frame)})
	}
	path := filepath.Join(t.TempDir(), "exports.pcap")
	if err := os.WriteFile(path, c.Pcap(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExportsAreJudgedByUtilisation(t *testing.T) {
	const clients, bytesPerSecond = 10, 1e6
	records := threeMinutes(t, func(second int, share float64) []byte {
		var flows [][]x.Field
		for i := range clients {
			ends := x.Ends(6, "198.51.100.1:443", fmt.Sprintf("100.64.0.%d:%d", i+1, 40000+second))
			flows = append(flows, append(ends, x.Number(1, int(share*bytesPerSecond/clients)), x.Number(2, 80)))
		}
		stream := x.Stream{Version: 9, Sequence: second}
		return stream.Message(stream.Template(256, flows[0]), x.Data(256, flows...))
	})
	port := x.Port{Index: 2, Speed: 8 * bytesPerSecond}
	counters := threeMinutes(t, func(second int, share float64) []byte {
		port.Sequence, port.OutOctets = second, port.OutOctets+uint64(share*bytesPerSecond)
		sampled := x.Tagged(3, x.Words(1000, 17, 0xc6336401, 0x64400001+second%clients, 443, 50000, 0, 0))
		sample := x.Source{ID: 1, Sequence: second + 1, Rate: 1000}.Sample(sampled)
		return x.SFlowOf(1, second+1, time.Duration(second)*time.Second, port.Sample(), sample)
	})
	analyze := func(path, args string) *bytes.Buffer {
		var out bytes.Buffer
		cmd := AnalyzeCommand()
		cmd.SetOut(&out)
		cmd.SetArgs(append(strings.Fields(args), "--flows", path))
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Fatal(args, err)
		}
		return &out
	}
	for _, c := range []struct{ path, args, want string }{
		{records, "", "[{unjudged []} {unjudged []} {unjudged []}]"},
		{records, "--capacity 8Mbit/s", "[{normal []} {congested []} {congested []}]"},
		{records, "--capacity 80Mbit/s:1Mbit/s", "[{normal []} {normal []} {normal []}]"},
		{records, "--capacity 80Mbit/s --area-capacity 100.64.0.0/16=8Mbit/s", "[{normal []} {normal [{100.64.0.0/24}]} {normal [{100.64.0.0/24}]}]"},
		{counters, "", "[{normal []} {congested []} {congested []}]"},
	} {
		var report struct {
			Minutes []struct {
				State string
				Areas []struct{ Area string }
			}
		}
		err := json.NewDecoder(analyze(c.path, c.args+" --json")).Decode(&report)
		if got := fmt.Sprint(report.Minutes); err != nil || got != c.want {
			t.Errorf("%q: got %s, want %s; %v", c.args, got, c.want, err)
		}
	}
	for _, format := range []string{"", "--html"} {
		if out := analyze(records, format+" --capacity 8Mbit/s").String(); !strings.Contains(out, "utilisation_down") || !strings.Contains(out, "100.00%") {
			t.Errorf("%q does not say why: %s", format, out)
		}
	}
}
