// Package traffic makes up what a capture site sees, as a pcap stream of packet
// headers, and keeps the exact totals of what it made.
//
// Most flows are whole TCP downloads, from the handshake to the FINs; the rest
// are UDP. Clients, servers and sizes are skewed. Clients are a site's own, and
// servers are the same at every site. All addresses are from reserved blocks.
//
// Nothing here reads a clock or sends a packet: the same Config always gives the same bytes.
package traffic

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

// Limits on a Config. They keep the sites' clients apart, and a client from
// coming back to a port that it still uses.
const (
	MaxSites = 1 << 10
	MaxFlows = 20_000
	MaxRTT   = 2 * time.Second

	MaxStations = 250
)

// Settings describe the flows that begin in one second.
type Settings struct {
	Flows      float64       // new flows a second, on average
	RTT        time.Duration // the median from the site to a client and back
	Loss       float64       // the share of download segments that are sent twice
	Unanswered float64       // the share of clients that ignore the server's FIN

	// Uploads is the share of flows that send UploadBytes each to Target.
	Uploads float64
	Target  netip.Addr

	// Stations is how many base stations the clients are dealt out to, whose traffic is then in GTP-U.
	// The clients of the first Crowded of them have CrowdedRTT in place of RTT.
	Stations, Crowded int
	CrowdedRTT        time.Duration

	// Carpet is the packets a second that NTP servers reflect onto all of the site's IPv4 addresses.
	Carpet float64
}

// Calm is a healthy mobile network with the given new flows a second.
func Calm(flows float64) Settings {
	return Settings{Flows: flows, RTT: 40 * time.Millisecond, Loss: 0.01, Unanswered: 0.02}
}

// Steady is a Config.Settings that never changes.
func Steady(s Settings) func(time.Duration) Settings {
	return func(time.Duration) Settings { return s }
}

func (s *Settings) check() error {
	within := func(x, most float64) bool { return 0 <= x && x <= most }
	switch {
	case !within(s.Flows, MaxFlows):
		return fmt.Errorf("%g new flows a second is not from 0 to %d", s.Flows, MaxFlows)
	case min(s.RTT, s.CrowdedRTT) < 0 || max(s.RTT, s.CrowdedRTT) > MaxRTT:
		return fmt.Errorf("an RTT of %v, or %v in a crowd, is not from 0 to %v", s.RTT, s.CrowdedRTT, MaxRTT)
	case s.Crowded < 0 || s.Crowded > s.Stations || s.Stations > MaxStations:
		return fmt.Errorf("%d crowded of %d base stations are not from 0 to %d", s.Crowded, s.Stations, MaxStations)
	case !within(s.Carpet, MaxFlows):
		return fmt.Errorf("a carpet of %g packets a second is not from 0 to %d", s.Carpet, MaxFlows)
	case !within(s.Loss, 1) || !within(s.Unanswered, 1) || !within(s.Uploads, 1):
		return fmt.Errorf("the shares %g, %g and %g are not all from 0 to 1", s.Loss, s.Unanswered, s.Uploads)
	case s.Uploads > 0 && !s.Target.IsValid():
		return fmt.Errorf("%g of the flows are uploads, but they have no target", s.Uploads)
	}
	return nil
}

// Config sets up a Generator.
type Config struct {
	Seed  uint64
	Site  int       // under MaxSites. Each has other clients, and other flows from one seed
	Start time.Time // rounded down to a whole second
	// Settings is asked once for each second, with the time since Start.
	Settings func(elapsed time.Duration) Settings
	// History is how far Sum can look back from the last second written.
	History time.Duration
}

// A Generator writes one site's stream. One goroutine writes, and any may call
// Sum meanwhile.
type Generator struct {
	config  Config
	second  int64 // the next to write
	flows   *planner
	history history

	order  []uint64 // reused by each second, as is buffer
	buffer []byte
}

// New returns a generator that has written nothing.
func New(config Config) *Generator {
	start := config.Start.Unix()
	return &Generator{
		config: config, second: start,
		flows:   newPlanner(rand.New(rand.NewPCG(config.Seed, uint64(config.Site))), config.Site),
		history: history{start: start, first: start, limit: int(config.History / time.Second)},
		buffer:  appendFileHeader(nil),
	}
}

// WriteUntil carries the stream on through every whole second before end. Flows
// that are under way then go on in the next call.
func (g *Generator) WriteUntil(w io.Writer, end time.Time) error {
	for g.second < end.Unix() {
		if err := g.writeSecond(w); err != nil {
			return err
		}
	}
	return nil
}

// Feed writes the stream as fast as w takes it, until ctx is done or w fails.
// Only packets can hold it back, so the flows must not stay at 0 for ever.
func (g *Generator) Feed(ctx context.Context, w io.Writer) error {
	for ctx.Err() == nil {
		if err := g.writeSecond(w); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (g *Generator) writeSecond(w io.Writer) error {
	if g.config.Site < 0 || g.config.Site >= MaxSites {
		return fmt.Errorf("cannot generate traffic: site %d is not from 0 to %d", g.config.Site, MaxSites-1)
	}
	settings := g.config.Settings(time.Duration(g.second-g.config.Start.Unix()) * time.Second)
	if err := settings.check(); err != nil {
		return fmt.Errorf("cannot generate traffic: %w", err)
	}
	plan := g.flows.take(g.second, &settings)

	// Sorting times joined to indexes moves little, and keeps ties in their order.
	g.order = g.order[:0]
	for i := range plan.packets {
		g.order = append(g.order, uint64(plan.packets[i].micros)<<32|uint64(i))
	}
	slices.Sort(g.order)
	for _, entry := range g.order {
		g.buffer = appendRecord(g.buffer, g.second, &plan.packets[uint32(entry)])
	}

	// The totals come first, since a reader may answer for them before Write returns.
	g.history.push(plan)
	g.second++
	_, err := w.Write(g.buffer)
	g.buffer = g.buffer[:0]
	return err
}
