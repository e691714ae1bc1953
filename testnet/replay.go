package testnet

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/serves"
)

// The sites meet after some ticks, and may then jump ahead together.
const (
	// stride is the fewest. Every built-in metric has a tick at its end.
	stride = 5
	// busyStride is the most, for when packets are about to keep the windows from draining.
	busyStride = 30
)

// ReplayConfig describes a replay.
type ReplayConfig struct {
	Captures       []Capture
	Window         time.Duration
	KeepDuplicates bool
	// Flows says that the captures hold flow exports.
	Flows bool
	// Unexplained spares ReplayIncidents the work of keeping flows, and so of explaining floods.
	Unexplained bool
	// Serves, if not empty, is what some of the sites serve throughout.
	Serves []serves.Claim
	// Align shifts every capture to begin when the earliest does.
	Align bool
	// Answers is given every zone's answers for some ticks, by time, metric and zone.
	Answers func([]*aggregate.Answer) error
	// Warn is told once of each capture that is cut short.
	Warn func(string)
	// Progress, if set, is told how many of the captures' bytes have been read.
	Progress func(read, size int64)

	keepIn string      // the folder for the sites' flows; empty to keep none
	busy   func() bool // if set, it can keep the replay going though the windows have drained
}

type replay struct {
	ReplayConfig
	processes  []*process
	warned     map[dht.Site]bool
	lastPacket aggregate.Tick // of the latest so far
}

// Replay starts a process for each capture and plays them all in capture time,
// as fast as they go, until the windows have drained. The same captures give the
// same answers.
func Replay(ctx context.Context, config ReplayConfig) error {
	return (&replay{ReplayConfig: config}).run(ctx)
}

func (r *replay) run(ctx context.Context) error {
	config := r.ReplayConfig
	var sites []dht.Site
	for _, c := range config.Captures {
		sites = append(sites, c.Site)
	}
	if err := checkSites(sites, config.Window); err != nil {
		return err
	}
	roster := dht.NewSet(sites...)
	if err := cmp.Or(serves.Check(config.Serves, nil), serves.CheckSites(config.Serves, roster)); err != nil {
		return err
	}
	r.warned = map[dht.Site]bool{}
	defer func() { stopAll(r.processes) }()
	for _, c := range config.Captures {
		s := setup{Site: c.Site, Replay: c.Path, Window: config.Window, KeepDuplicates: config.KeepDuplicates}
		s.Serves, s.Flows, s.KeepIn = config.Serves, config.Flows, config.folderOf(c.Site)
		p, err := startProcess(s, nil)
		if err != nil {
			return err
		}
		r.processes = append(r.processes, p)
	}
	next, err := r.begin(ctx)
	for played, drained := aggregate.Tick(0), true; err == nil && (!drained || !next.IsZero()); {
		if drained {
			played = max(played, aggregate.Tick(next.Unix()/stride*stride))
		}
		ticks := aggregate.Tick(stride)
		if !drained && !next.IsZero() && next.Before((played + stride).Time()) {
			ticks = min(busyStride, max(stride, aggregate.Tick(config.Window/time.Second)/stride*stride))
		}
		next, drained, err = r.play(ctx, played+1, played+ticks)
		played += ticks
		drained = drained && (r.busy == nil || !r.busy())
	}
	if err != nil {
		return err
	}
	_, err = r.meet(ctx, func(_ int, p *process) (reply, error) { return p.ask(order{Finish: true}) })
	return err
}

// begin introduces the sites to each other, and returns when the first packet is.
func (r *replay) begin(ctx context.Context) (time.Time, error) {
	hellos, err := r.meet(ctx, func(_ int, p *process) (reply, error) { return p.reply() })
	if err != nil {
		return time.Time{}, err
	}
	start, addresses := earliest(hellos), map[dht.Site]netip.AddrPort{}
	for i, hello := range hellos {
		addresses[r.processes[i].site] = hello.Listen
	}
	_, err = r.meet(ctx, func(i int, p *process) (reply, error) {
		begin := order{Addresses: addresses}
		if first := hellos[i].Next; r.Align && !first.IsZero() {
			begin.Shift = start.Sub(first)
		}
		return p.ask(begin)
	})
	return start, err
}

// play runs some ticks. It returns when the next packet or timer is, which is zero for
// never, and whether all windows are empty.
func (r *replay) play(ctx context.Context, first, last aggregate.Tick) (next time.Time, drained bool, err error) {
	replies, err := r.meet(ctx, func(_ int, p *process) (reply, error) { return p.ask(order{First: first, Last: last}) })
	if err != nil {
		return next, false, err
	}
	var answers []*aggregate.Answer
	drained = true
	for _, reply := range replies {
		answers = append(answers, reply.Answers...)
		drained = drained && reply.Drained
		r.lastPacket = max(r.lastPacket, reply.LastRead)
	}
	slices.SortFunc(answers, func(a, b *aggregate.Answer) int {
		return cmp.Or(cmp.Compare(a.Tick, b.Tick), cmp.Compare(a.Metric, b.Metric), cmp.Compare(a.Zone, b.Zone))
	})
	return earliest(replies), drained, r.Answers(answers)
}

// meet has one exchange with every process at once. The first failure ends them
// all, since the others would wait for that site for ever.
func (r *replay) meet(ctx context.Context, exchange func(int, *process) (reply, error)) ([]reply, error) {
	replies := make([]reply, len(r.processes))
	group, failed := errgroup.WithContext(ctx)
	for i, p := range r.processes {
		group.Go(func() (err error) {
			defer context.AfterFunc(failed, p.kill)()
			replies[i], err = exchange(i, p)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	var read, size int64
	for i, reply := range replies {
		read, size = read+reply.Read, size+reply.Size
		if site := r.processes[i].site; reply.Warning != "" && !r.warned[site] {
			r.warned[site] = true
			r.Warn(reply.Warning)
		}
	}
	if r.Progress != nil {
		r.Progress(read, size)
	}
	return replies, nil
}

func earliest(replies []reply) time.Time {
	var first time.Time
	for _, r := range replies {
		if !r.Next.IsZero() && (first.IsZero() || r.Next.Before(first)) {
			first = r.Next
		}
	}
	return first
}
