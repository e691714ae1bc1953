package load

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/testnet/demo"
)

// BenchmarkWire weighs all that twelve sites send, headers included. It reads the
// kernel's count for loopback, so it needs a network namespace of its own.
func BenchmarkWire(b *testing.B) {
	const sites, span = 12, 30 * time.Second
	links, err := net.Interfaces()
	check(b, err)
	if slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		b.Skip("other programs may be using this loopback; see docs/reference/benchmarks.md")
	}
	node := upWith(b, demo.Calm{Sites: sites, Zones: 3, Flows: 1000, Seed: 1}, time.Minute)
	// The answers that were fetched to see the windows fill are no part of the cost.
	time.Sleep(span)
	for b.Loop() {
		before := loopbackBytes(b)
		time.Sleep(span)
		b.ReportMetric(float64(loopbackBytes(b)-before)*8/1000/span.Seconds()/sites, "kbit/s/site")
	}
	answer, err := node.dial(b).Query(b.Context(), &treelinev1.QueryRequest{Metric: "top_flows"})
	if err != nil || answer.GetCoverage().GetSites() != sites {
		b.Fatalf("the cluster is not whole: %v, %v", answer.GetCoverage(), err)
	}
}

func loopbackBytes(b *testing.B) (bytes uint64) {
	table, err := os.ReadFile("/proc/net/dev")
	check(b, err)
	_, row, _ := strings.Cut(string(table), " lo:")
	_, err = fmt.Sscan(row, &bytes)
	check(b, err)
	return bytes
}
