package surge

import (
	"math"
	"testing"
	"time"

	"github.com/treeline-net/treeline/testnet/traffic"
)

// The two feeds are compared in the benchmarks, so they must be of the same traffic.
func TestSamplesAreOfThePackets(t *testing.T) {
	play, err := New(1, 0, "crowd", "speed-test-quic-ipv6", "carpet")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range play.Scenes {
		s.Since, s.Until = 0, time.Second // which their streams follow
	}
	play.Length = 400 * time.Millisecond
	samples := map[traffic.Packet]int{}
	for p := range play.passages(Sampling) {
		samples[p.Packet] = p.site
	}
	var packets, found float64
	var last time.Duration
	for p := range play.passages(1) {
		if site, sampled := samples[p.Packet]; sampled && site == p.site {
			found++
		}
		if p.at < last {
			t.Fatalf("%v follows %v", p.at, last)
		}
		packets, last = packets+1, p.at
	}
	if want := packets / Sampling; want < 50 || found != float64(len(samples)) || math.Abs(found-want) > 3*math.Sqrt(want) {
		t.Errorf("%v of %d samples are among the %v packets", found, len(samples), packets)
	}
}
