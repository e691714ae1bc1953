//go:build unix

package analysis

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/packet/packettest"
)

// busySite is five minutes of downloads of Pareto sizes, from 5,000 servers of
// Zipf popularity to 20,000 clients, a fifth of them over IPv6.
func busySite(packets int) *packettest.Capture {
	rng, c := rand.New(rand.NewPCG(1, 1)), &packettest.Capture{}
	servers := rand.NewZipf(rng, 1.1, 1, 4999)
	for len(c.Frames) < packets {
		ipv6 := rng.IntN(5) == 0
		c.AddDownload(packettest.Download{
			At:       time.Duration(rng.Int64N(int64(5 * time.Minute))),
			Client:   netip.AddrPortFrom(host(1, rng.IntN(20_000), ipv6), uint16(32768+rng.IntN(28000))),
			Server:   netip.AddrPortFrom(host(2, int(servers.Uint64()), ipv6), 443),
			RTT:      time.Duration(30e6 * math.Exp(0.6*rng.NormFloat64())),
			Segments: int(min(5*math.Pow(1-rng.Float64(), -1/1.3), 10_000)),
			Resend:   rng.IntN(10) == 0, Vanish: rng.IntN(50) == 0,
		})
	}
	c.Sort()
	return c
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkAnalyze counts user and system time on all threads, from the file to the report.
func BenchmarkAnalyze(b *testing.B) {
	paths := write(b, busySite(5_000_000))
	runtime.GC()
	frames, start := uint64(0), cpuTime(b)
	for b.Loop() {
		frames += analyze(b, paths).Frames
	}
	b.ReportMetric(float64(frames)/1e6/(cpuTime(b)-start).Seconds(), "Mpackets/cpu-s")
}
