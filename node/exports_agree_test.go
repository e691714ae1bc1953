package node_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/offline/doctor"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// everyKindOfCounter tells of 28,000 bytes in 28 packets, most of them twice.
func everyKindOfCounter() (story x.Story) {
	tell := func(domain int, client string, pairs ...int) {
		record := x.Ends(6, client, "198.51.100.1:443")
		for pair := range slices.Chunk(pairs, 2) {
			record = append(record, x.Number(pair[0], pair[1]))
		}
		story = append(story, x.Export{Domain: domain, Record: record})
	}
	tell(1, "192.0.2.1:50000", 233, 5, 148, 7, 231, 1000, 298, 1) // a firewall
	tell(1, "192.0.2.1:50000", 233, 2, 148, 7, 231, 3000, 298, 3)
	tell(1, "192.0.2.2:50000", 85, 2000, 86, 2) // totals
	tell(1, "192.0.2.2:50000", 85, 4000, 86, 4)
	tell(2, "192.0.2.3:50000", 1, 5000, 2, 5, 23, 5000, 24, 5)     // a repeat
	tell(3, "192.0.2.4:50000", 1, 1000, 2, 1, 23, 2000, 24, 2)     // a biflow
	tell(1, "192.0.2.5:50000", 1, 6000, 2, 6, 61, 1, 10, 1, 14, 2) // both sides
	tell(1, "192.0.2.5:50000", 1, 6000, 2, 6, 61, 0, 10, 1, 14, 2)
	tell(4, "192.0.2.6:50000", 1, 7000, 2, 7, 57000, 1) // two probes, and a vendor's element
	tell(5, "192.0.2.6:50000", 1, 7000, 2, 7)
	return story
}

// loopbackCapture writes a capture of the arrivals, as sent from loopback addresses.
func loopbackCapture(t *testing.T, arrivals []x.Arrival) []string {
	var c packettest.Capture
	for _, a := range arrivals {
		from := 0x7f000001
		if a.From.Addr().IsLoopback() {
			from = 0x7f000000 | int(a.From.Addr().As4()[3])
		}
		ip := x.Words(0x4500<<16|(28+len(a.Data)), 0, 64<<24|17<<16, from, 0x7f000001)
		frame := slices.Concat([]byte{12: 8, 0}, ip, x.Words(40000<<16|2055, (8+len(a.Data))<<16), a.Data)
		c.Frames = append(c.Frames, packet.Frame{Time: packettest.Start, Data: frame, Length: len(frame)})
	}
	path := filepath.Join(t.TempDir(), "exports.pcap")
	if err := os.WriteFile(path, c.Pcap(), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

type sharedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func (b *sharedBuffer) count(text string) int {
	b.Lock()
	defer b.Unlock()
	return strings.Count(b.String(), text)
}

// fedLive returns the input of a node that has been sent the arrivals, and its log.
func fedLive(t *testing.T, arrivals []x.Arrival) (*treelinev1.Input, *sharedBuffer) {
	in, err := input.OpenExports(anyPort, nil, netflow.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	router, err := net.Dial("udp", in.Exports().Address().String())
	if err != nil {
		t.Fatal(err)
	}
	defer router.Close()
	config, log := configOf(t, "east/a", nil), &sharedBuffer{}
	config.Input, config.Log = in, slog.New(slog.NewTextHandler(log, nil))
	site := start(t, config)
	for _, a := range arrivals {
		if _, err := router.Write(a.Data); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, err := range site.Watch(ctx, &treelinev1.QueryRequest{Metric: "traffic"}) {
		if err != nil {
			t.Fatal(err)
		}
		status, err := site.Status(ctx, &treelinev1.StatusRequest{})
		if err == nil && status.GetInput().GetExports().GetTotal().GetDatagrams() == uint64(len(arrivals)) {
			return status.GetInput(), log
		}
	}
	t.Fatal("the node did not get every datagram")
	return nil, nil
}

func TestAnalyzeDoctorAndANodeCountExportsAlike(t *testing.T) {
	t.Parallel()
	arrivals := everyKindOfCounter().Arrivals(9, true)
	paths := loopbackCapture(t, arrivals)
	analyzed, err := offline.Exports(t.Context(), paths, netflow.Rates{}, offline.Options{})
	if err != nil {
		t.Fatal(err)
	}
	examined, err := doctor.ExportFiles(t.Context(), paths, doctor.ExportOptions{Window: time.Minute}, nil)
	if err != nil {
		t.Fatal(err)
	}
	live, log := fedLive(t, arrivals)

	if analyzed.IPBytes != 28000 || analyzed.IPPackets != 28 || !analyzed.HasPackets() {
		t.Errorf("analyze counts %d bytes in %d packets", analyzed.IPBytes, analyzed.IPPackets)
	}
	if live.GetIpBytes() != 28000 || live.GetIpPackets() != 28 {
		t.Errorf("the node counts %d bytes in %d packets", live.GetIpBytes(), live.GetIpPackets())
	}
	notes := live.GetExports().GetNotes()
	if len(notes) != 4 || !slices.Equal(notes, analyzed.Warnings) {
		t.Errorf("the node notes %q, and analyze %q", notes, analyzed.Warnings)
	}
	for _, note := range append(notes, "2 of 10 records (20.0%) repeat") {
		if !slices.ContainsFunc(examined.Checks, func(c doctor.Check) bool { return strings.Contains(c.Saw, note) }) {
			t.Errorf("the doctor does not say %q: %+v", note, examined.Checks)
		}
	}
	for _, note := range notes {
		if times := log.count(note); times != 1 {
			t.Errorf("%q is logged %d times", note, times)
		}
	}
}
