package kept

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
)

var (
	benchFlows = flag.Int("flows", 3_000_000, "how many flows the benchmarks ask about")
	benchData  = flag.String("data", "", "a folder for them, which is filled unless it has flows already")
)

const benchRate = 100_000 / 60 // flows a second

// onePacketFlows come from skewed servers to clients in a /12.
func onePacketFlows() func() *flow.Delta {
	r := rand.New(rand.NewPCG(1, 2))
	servers, clients := rand.NewZipf(r, 1.1, 1, 50_000), rand.NewZipf(r, 1.01, 20_000, 200_000)
	end := func(base, bits uint32, n uint64, port uint16) netip.AddrPort {
		var b [4]byte
		binary.BigEndian.PutUint32(b[:], base+uint32(n)*2654435761>>(32-bits))
		return netip.AddrPortFrom(netip.AddrFrom4(b), port)
	}
	d := &flow.Delta{Protocol: 17, DownBegins: true, DownMarks: flowkey.Marks{Known: flowkey.Captured}}
	return func() *flow.Delta {
		d.Server = end(0xC6120000, 17, servers.Uint64(), oneOf[uint16](r, 443, 443, 443, 443, 53, 80, 8443))
		d.Client = end(0x64400000, 20, clients.Uint64(), uint16(32768+r.IntN(28000)))
		d.Down = flow.Counts{Bytes: 60 + r.Uint64N(1440), Packets: 1}
		return d
	}
}

func importFlows(b *testing.B, data string, flows int, next func() *flow.Delta) {
	im, err := NewImport(data)
	if err != nil {
		b.Fatal(err)
	}
	defer im.Close()
	if len(im.claim.files) > 0 {
		return
	}
	keeper := im.Begin()
	for tick := aggregate.Tick(epoch + 1); flows > 0; tick++ {
		for range min(benchRate, flows) {
			keeper.Packets(next())
		}
		flows -= benchRate
		keeper.Close(&site.Second{Tick: tick, Since: tick - 1, Earliest: tick})
	}
	if err := im.Commit(); err != nil {
		b.Fatal(err)
	}
}

func replayed(n int) func() *flow.Delta {
	next, deltas, i := onePacketFlows(), make([]flow.Delta, n), 0
	for i := range deltas {
		deltas[i] = *next()
	}
	return func() *flow.Delta { i++; return &deltas[i%n] }
}

// BenchmarkKeep makes rows of flows, sorts them and writes them.
func BenchmarkKeep(b *testing.B) {
	const flows = 1 << 20
	next, data := replayed(1<<15), ""
	for b.Loop() {
		data = b.TempDir()
		importFlows(b, data, flows, next)
	}
	c, err := claimFolder(data)
	if err != nil {
		b.Fatal(err)
	}
	defer c.lock.Close()
	var size int64
	for _, f := range c.files {
		size += f.size
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/flows, "ns/flow")
	b.ReportMetric(float64(size)/flows, "B/flow")
}

// BenchmarkUpkeep rewrites flows as a merge does, and as the disk limit does.
func BenchmarkUpkeep(b *testing.B) {
	const flows = 1 << 19
	l := &lab{TB: b, data: b.TempDir()}
	importFlows(b, l.data, flows, onePacketFlows())
	l.start()
	defer l.Close()
	for name, action := range map[string]action{"merge": merge, "coarsen": coarsen} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				written, err := l.rewriter.rewrite(b.Context(), job{files: l.files, action: action})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(written.size)/flows, "B/flow")
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/flows, "ns/flow")
		})
	}
}

func BenchmarkAsk(b *testing.B) {
	data, all := *benchData, int64(*benchFlows/benchRate+1)
	if data == "" {
		data = b.TempDir()
	}
	importFlows(b, data, *benchFlows, onePacketFlows())
	for _, c := range []struct {
		name, value, by, where string
		until, step            int64
	}{
		{"src", "bytes", "src", "", all, 0},
		{"dst", "bytes", "dst", "", all, 0},
		{"filter", "bytes", "src,src_port", `dst in "100.70.0.0/20"`, all, 0},
		{"series", "bytes", "dst", "", all, 300},
		{"flow", "bytes", "flow", "", all, 0},
		{"distinct", "distinct:dst", "src", "", all, 0},
		{"ten-minutes", "bytes", "dst", "", 600, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			q := question(b, c.value, c.by, c.where, 0, c.until)
			q.Step = c.step
			for b.Loop() {
				if a, err := Ask(b.Context(), data, q, nil); err != nil || len(a.Keys) != q.Top {
					b.Fatal(a, err)
				}
			}
		})
	}
}
