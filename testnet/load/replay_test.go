package load

import (
	"flag"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/input"
)

var capture = flag.String("capture", "", "the file that BenchmarkReplay plays")

// BenchmarkReplay runs a whole node in this process, so that a profile shows what its packet path spends on what.
func BenchmarkReplay(b *testing.B) {
	if *capture == "" {
		b.Skip("give it a -capture")
	}
	for b.Loop() {
		in, err := input.Open(*capture)
		if err != nil {
			b.Fatal(err)
		}
		r, err := node.NewReplay(node.Config{Site: "a/b", Window: time.Minute, Input: in, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			b.Fatal(err)
		}
		go func() { _ = r.Run(b.Context()) }()
		err = r.Begin(b.Context(), map[dht.Site]netip.AddrPort{"a/b": r.Address()})
		for at, more := in.Peek(); more && err == nil; at, more = in.Peek() {
			tick := aggregate.Tick(at/1e9 + 1)
			_, err = r.Play(b.Context(), tick, tick)
		}
		in.Close()
		if err != nil {
			b.Fatal(err)
		}
	}
}
