package doctor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/input/live"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	progressEvery = 1 << 14 // frames
	// jumboFrame is the most that switches carry, so a larger packet was never on a wire.
	jumboFrame = 9216
	// leastPackets is how many a session needs before a silent side means anything.
	leastPackets = 3
	quicPort     = 443
)

// Files looks at captures as one stream. progress is as in offline.Options.
//
// The Report is nil if they could not be read at all. With any other error, it
// covers the frames before that error.
func Files(ctx context.Context, paths []string, progress func(read, size int64)) (*Report, error) {
	stream, err := capture.OpenStream(ctx, paths)
	if err != nil {
		return nil, capture.Interrupted(err)
	}
	defer stream.Close()
	t := newTally()
	var f *packet.Frame
	for f, err = stream.Next(); err == nil; f, err = stream.Next() {
		t.add(f)
		if progress != nil && t.frames%progressEvery == 0 {
			progress(stream.Progress())
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	t.undated = stream.Flaws().Undated
	drops, source := fileDrops(stream.Flaws().Drops, t.frames), wholeFiles(stream.CutShort(), err)
	return t.report(drops, source), capture.Interrupted(err)
}

// Interfaces looks at live traffic for some time, or until ctx is done.
func Interfaces(ctx context.Context, names []string, length time.Duration) (*Report, error) {
	if err := checkLook(length); err != nil {
		return nil, err
	}
	c, err := live.Open(names)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	ctx, stop := context.WithTimeout(ctx, length)
	defer stop()
	t := newTally()
	var f packet.Frame
	for ctx.Err() == nil {
		if c.Next(&f) == nil {
			t.add(&f)
		}
	}
	interfaces := c.Interfaces()
	return t.report(kernelDrops(interfaces, t.frames), linksUp(interfaces)), nil
}

// A tally counts what the checks of frames ask about. Its maps are bounded by
// the few bits of their keys.
type tally struct {
	meter  *meter.Meter
	frames uint64
	stacks map[stack]uint64
	others map[other]uint64 // frames that are neither IP nor a link's own control

	packets, bytes   uint64 // IP, with duplicates
	cutTooShort      uint64 // frames whose headers end at the snap length
	snap             int    // the longest of the frames that were cut at all
	damaged          uint64
	laterFragments   uint64
	superPackets     uint64
	sealedBytes      uint64 // in tunnels that are not looked into
	timedBytes       uint64 // TCP and QUIC, which have round trips
	latest           int64
	late, undated    uint64
	sessions, oneWay uint64
}

type stack struct {
	link    packet.LinkType
	through packet.Encapsulation
}

type other struct {
	link      packet.LinkType
	etherType uint16
}

func newTally() *tally {
	t := &tally{stacks: map[stack]uint64{}, others: map[other]uint64{}}
	t.meter = meter.New(meter.Config{OnSession: t.addSession})
	return t
}

func (t *tally) add(f *packet.Frame) {
	t.meter.Add(f)
	t.frames++
	t.latest = max(t.latest, f.Time)
	if t.latest-f.Time > int64(time.Second) {
		t.late++
	}
	var p packet.Packet
	verdict := packet.Decode(f, &p)
	t.stacks[stack{f.Link, p.Through}]++
	cut := len(f.Data) < f.Length
	if cut {
		t.snap = max(t.snap, len(f.Data))
	}
	switch unreadable := verdict == packet.Malformed || p.BadTransport || p.Unopened; {
	case p.RanOut && cut:
		t.cutTooShort++
	case unreadable:
		t.damaged++
	case verdict == packet.NotIP && (!f.Link.Known() || !isControl(p.EtherType)):
		t.others[other{f.Link, p.EtherType}]++
	}
	if verdict == packet.IP {
		t.addPacket(&p)
	}
}

func (t *tally) addPacket(p *packet.Packet) {
	t.packets++
	t.bytes += uint64(p.Length)
	if p.LaterFragment {
		t.laterFragments++
	}
	if p.Length > jumboFrame {
		t.superPackets++
	}
	if p.Protocol == packet.TCP || p.Protocol == packet.UDP && (p.SrcPort == quicPort || p.DstPort == quicPort) {
		t.timedBytes += uint64(p.Length)
	}
	const esp = 50
	sealedPort := func(port uint16) bool { return port == 1194 || port == 1701 || port == 4500 || port == 51820 }
	if p.Protocol == esp || p.Protocol == packet.UDP && (sealedPort(p.SrcPort) || sealedPort(p.DstPort)) {
		t.sealedBytes += uint64(p.Length)
	}
}

// isControl knows the protocols that every healthy link has, and that carry no
// user's traffic: LLC (spanning tree), ARP, RARP, LACP, PPP's negotiation, PPPoE
// discovery, 802.1X, LLDP, PTP, fault management and loop detection.
func isControl(etherType uint16) bool {
	switch etherType {
	case 0x0806, 0x8035, 0x8809, 0x880b, 0x8863, 0x888e, 0x88cc, 0x88f7, 0x8902, 0x9000:
		return true
	}
	return etherType <= 1500
}

// addSession leaves out handshakes that nobody answered: a scan looks one-way
// on the best of taps.
func (t *tally) addSession(s *flow.Session) {
	if !s.UnderWay || s.Up.Packets+s.Down.Packets < leastPackets {
		return
	}
	t.sessions++
	if s.Up.Packets == 0 || s.Down.Packets == 0 {
		t.oneWay++
	}
}

// report takes the checks that depend on where the frames came from.
func (t *tally) report(drops, source Check) *Report {
	t.meter.Drain()
	r := &Report{Unit: "frames", Count: t.frames, Kinds: []Kind{}, Checks: []Check{source, t.traffic(), drops}}
	for s, count := range t.stacks {
		r.Kinds = append(r.Kinds, Kind{strings.Join(append([]string{s.link.String()}, s.through.Names()...), ", "), count})
	}
	sortKinds(r.Kinds)
	if t.frames > 0 {
		r.Checks = append(r.Checks, t.directions(), t.duplicates(), t.snapLength(), t.undecoded(),
			t.sealedTunnels(), t.roundTrips(), t.fragments(), t.offload(), t.timeOrder(), t.flowTable())
	}
	return r
}

func sortKinds(kinds []Kind) {
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
}
