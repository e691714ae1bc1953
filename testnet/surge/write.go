package surge

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/treeline-net/treeline/testnet/internal/sflow"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// Sampling is how many packets one sample stands for.
const Sampling = 1000

// An Export is an sFlow datagram.
type Export struct {
	At   time.Duration
	Site int // its place among Sites
	Data []byte
}

func agentOf(site int) [4]byte { return [4]byte{192, 0, 2, byte(1 + site)} }

// Exports gives what the sites' switches send, in order of time. A datagram goes when it is full,
// or when its first sample has waited a second, which is the longest that sFlow allows.
func (p *Play) Exports() []Export {
	var exports []Export
	var agents [len(Sites)]struct {
		sflow.Agent
		held []sflow.Sample
		due  time.Duration
		pool uint32
	}
	send := func(site int, at time.Duration) {
		a := &agents[site]
		a.Address, a.Rate = agentOf(site), Sampling
		if len(a.held) > 0 {
			exports, a.held = append(exports, Export{at, site, a.Datagram(time.Hour+at, a.held)}), nil
		}
	}
	for next := range p.passages(Sampling) {
		a := &agents[next.site]
		if next.at >= a.due {
			send(next.site, a.due)
		}
		if len(a.held) == 0 {
			a.due = next.at + time.Second
		}
		headers, length := next.Frame()
		a.pool += Sampling
		a.held = append(a.held, sflow.Sample{Headers: headers, Length: length, Pool: a.pool})
		if len(a.held) == sflow.SamplesPerDatagram {
			send(next.site, next.at)
		}
	}
	for site := range agents {
		send(site, agents[site].due)
	}
	slices.SortStableFunc(exports, func(a, b Export) int { return cmp.Compare(a.At, b.At) })
	return exports
}

// WritePackets writes each site's packets, cut to their headers, as testnet.FindCaptures expects them.
func (p *Play) WritePackets(ctx context.Context, folder string) error {
	return writeCaptures(folder, func(write func(*passage, []byte) error) error {
		for next := range p.passages(1) {
			if err := cmp.Or(ctx.Err(), write(next, nil)); err != nil {
				return err
			}
		}
		return nil
	})
}

// WriteExports writes the datagrams of Exports in the same way, as a collector would capture them.
func (p *Play) WriteExports(folder string) error {
	collector := netip.MustParseAddrPort("192.0.2.100:6343")
	return writeCaptures(folder, func(write func(*passage, []byte) error) error {
		for _, e := range p.Exports() {
			from := netip.AddrPortFrom(netip.AddrFrom4(agentOf(e.Site)), 50000)
			datagram := traffic.Packet{Src: from, Dst: collector, Payload: uint16(len(e.Data))}
			if err := write(&passage{datagram, e.At, e.Site}, e.Data); err != nil {
				return err
			}
		}
		return nil
	})
}

func writeCaptures(folder string, fill func(write func(p *passage, payload []byte) error) error) (err error) {
	var writers [len(Sites)]*bufio.Writer
	for i, site := range Sites {
		path := filepath.Join(folder, string(site)+".pcap")
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		file, failure := os.Create(path)
		if failure != nil {
			return failure
		}
		writers[i] = bufio.NewWriterSize(file, 1<<20)
		defer func() { err = errors.Join(err, writers[i].Flush(), file.Close()) }()
		_, _ = writers[i].Write(traffic.FileHeader()) // it fits in the buffer
	}
	return fill(func(p *passage, payload []byte) error {
		w := writers[p.site]
		_, err := w.Write(p.AppendRecord(w.AvailableBuffer(), Start.Add(p.at), payload))
		return err
	})
}
