package offline

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

var realCaptures = flag.String("captures", "", "a pattern of absolute paths, whose round trips to compare with tcptrace's")

// A direction is the sender and the receiver of some data.
type direction [2]netip.AddrPort

// A roundTrip has a sequence number: the first of a segment, or for Treeline that of its ACK.
type roundTrip struct {
	seq uint32
	ms  float64
}

// tcptrace takes a sample for each ACK, and Treeline one for each round trip. So each flow's median is
// compared with that of all tcptrace's samples, and with that of its samples for the same ACKs.
func TestRoundTripsAgainstTcptrace(t *testing.T) {
	const enough, shortest = 5, 10 // samples and milliseconds; tcptrace writes whole ones
	paths, _ := filepath.Glob(*realCaptures)
	if len(paths) == 0 {
		t.Skip("it needs -captures")
	}
	var ofAll, ofSame []float64
	for _, path := range paths {
		theirs := tcptraceSamples(t, path)
		maps.DeleteFunc(theirs, func(_ direction, s []roundTrip) bool { return len(s) < enough || median(s) < shortest })
		for way, samples := range everySample(t, path, theirs) {
			if len(samples) < enough {
				continue
			}
			ours, all, same := median(samples), median(theirs[way]), median(sameACKs(samples, theirs[way]))
			ofAll, ofSame = append(ofAll, math.Abs(ours/all-1)), append(ofSame, math.Abs(ours/same-1))
			t.Logf("%s %v: %.1f ms from %d samples; tcptrace %.0f ms from %d, and %.0f ms for the same ACKs",
				filepath.Base(path), way, ours, len(samples), all, len(theirs[way]), same)
		}
	}
	for name, gaps := range map[string][]float64{"all samples": ofAll, "the same ACKs": ofSame} {
		slices.Sort(gaps)
		within, _ := slices.BinarySearch(gaps, 0.1)
		if within <= len(gaps)/2 {
			t.Fatalf("against %s, only %d of %d flows are within 10%%", name, within, len(gaps))
		}
		t.Logf("against %s, %d of %d flows are within 10%%; the median gap is %.1f%% and the widest %.1f%%",
			name, within, len(gaps), 100*gaps[len(gaps)/2], 100*gaps[len(gaps)-1])
	}
}

func median(of []roundTrip) float64 {
	return slices.SortedFunc(slices.Values(of), func(a, b roundTrip) int { return cmp.Compare(a.ms, b.ms) })[len(of)/2].ms
}

// sameACKs picks for each of our samples theirs of the last segment before its ACK.
func sameACKs(ours, theirs []roundTrip) (same []roundTrip) {
	for _, our := range ours {
		behind := func(r roundTrip) uint32 { return our.seq - 1 - r.seq }
		same = append(same, slices.MinFunc(theirs, func(a, b roundTrip) int { return cmp.Compare(behind(a), behind(b)) }))
	}
	return same
}

// everySample times each direction as a download that began before the capture, since most
// captures were made at a client. It flushes after each packet, so that no delta holds the least of several.
func everySample(t *testing.T, path string, of map[direction][]roundTrip) map[direction][]roundTrip {
	r, err := capture.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var f packet.Frame
	var p packet.Packet
	samples, tables := map[direction][]roundTrip{}, map[direction]*flow.Table{}
	for way := range of {
		tables[way] = flow.NewTable(flow.Config{OnDelta: func(d *flow.Delta) {
			if d.HasDelay {
				samples[way] = append(samples[way], roundTrip{p.Ack, float64(d.Floor+d.Delay) / float64(time.Millisecond)})
			}
		}})
	}
	add := func(table *flow.Table, srcPort, dstPort uint16) {
		if table != nil {
			p.SrcPort, p.DstPort = srcPort, dstPort
			table.Add(&p, 0, f.Time)
			table.Flush()
		}
	}
	for r.Next(&f) == nil {
		if packet.Decode(&f, &p) != packet.IP || p.Protocol != packet.TCP || p.Flags&packet.SYN != 0 {
			continue
		}
		src, dst := netip.AddrPortFrom(p.Src.IP(p.IPv6), p.SrcPort), netip.AddrPortFrom(p.Dst.IP(p.IPv6), p.DstPort)
		add(tables[direction{src, dst}], 443, 50000)
		add(tables[direction{dst, src}], 50000, 443)
	}
	return samples
}

var connection = regexp.MustCompile(`(?m)^ *\d+: (\S+):(\d+) - (\S+):(\d+) \(([a-z]+)2([a-z]+)\)`)

// tcptraceSamples is empty for a file that tcptrace cannot read.
func tcptraceSamples(t *testing.T, path string) map[direction][]roundTrip {
	command := exec.Command("tcptrace", "-n", "-Z", path)
	command.Dir = t.TempDir()
	out, _ := command.Output()
	samples := map[direction][]roundTrip{}
	for _, m := range connection.FindAllStringSubmatch(string(out), -1) {
		a, b := endpoint(m[1], m[2]), endpoint(m[3], m[4])
		for ends, name := range map[direction]string{{a, b}: m[5] + "2" + m[6], {b, a}: m[6] + "2" + m[5]} {
			text, _ := os.ReadFile(filepath.Join(command.Dir, name+"_rttraw.dat")) // it is absent without samples
			for line := range strings.Lines(string(text)) {
				var sample roundTrip
				if _, err := fmt.Sscan(line, &sample.seq, &sample.ms); err != nil {
					t.Fatal(err)
				}
				samples[ends] = append(samples[ends], sample)
			}
		}
	}
	return samples
}

func endpoint(address, port string) netip.AddrPort {
	ip, _ := netip.ParseAddr(address)
	number, _ := strconv.Atoi(port)
	return netip.AddrPortFrom(ip, uint16(number))
}
