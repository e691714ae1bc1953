package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/api/peerv1"
)

// Filling makes up for a partition. Sites that are cut off go on keeping their own answers, and so do the
// zones among them. Once a zone's answers cover more sites again, its host looks for the ticks at which its
// parts have heard more than it did, adds up their answers, and keeps those sums in place of its own.
// Inner zones are filled first, and the outer ones look again a few times, so it works its way to the root.

const (
	// MaxFilled is how far back a host fills.
	MaxFilled = 7 * 24 * time.Hour
	// fillTries is the most times that a host looks in vain, each after twice as long.
	fillTries = 4
	// filledRows is about how many rows of its parts a host holds at once.
	filledRows = 20_000
	// witnessed is how many seconds on each side of a stretch tell whether the parts overlap.
	witnessed = 120
	// sampled is how many seconds back an answer's verdict on overlap surely reaches.
	sampled = int64(overlap.LeastSpan/time.Second) - 2*computing
)

// A fill is the job that a rise in a zone's coverage leaves. Rises that come before it begins join it.
type fill struct {
	topic aggregate.Topic
	rises run   // from the first to the last, with the most sites that they have heard
	since int64 // when those were last heard before; 0 until the job begins
	due   time.Time
	vain  int // tries since the last that filled anything
}

// planFill is called with the lock held, and the row with which coverage has risen.
func (k *Keeper) planFill(r *Row) {
	topic := topicOf(r)
	if f := k.fills[topic]; f != nil {
		f.rises.to, f.rises.heard = tickOf(r), max(f.rises.heard, sitesOf(r))
		return
	}
	if k.fills == nil {
		k.fills = map[aggregate.Topic]*fill{}
	}
	height := k.Overlay.Snapshot().View.Height(topic.Zone)
	k.fills[topic] = &fill{
		topic: topic, rises: run{from: tickOf(r), to: tickOf(r), heard: sitesOf(r)},
		due: time.Now().Add(patience + time.Duration(height)*computing*time.Second),
	}
}

// takeFills gives the new jobs that are due.
func (k *Keeper) takeFills(now time.Time) (due []*fill) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for topic, f := range k.fills {
		if now.After(f.due) {
			due = append(due, f)
			delete(k.fills, topic)
		}
	}
	return due
}

func (k *Keeper) fillGaps(ctx context.Context) {
	var jobs []*fill
	for now := range every(ctx, time.Second) {
		jobs = append(jobs, k.takeFills(now)...)
		for _, job := range jobs {
			if now.After(job.due) {
				k.tryFill(ctx, job)
			}
		}
		jobs = slices.DeleteFunc(jobs, func(job *fill) bool { return job.vain == fillTries })
	}
}

// tryFill does what can be done of a job, and plans the next try.
func (k *Keeper) tryFill(ctx context.Context, job *fill) {
	lacked, filled, err := k.fillTopic(ctx, job)
	if err != nil && ctx.Err() == nil {
		k.Log.Warn("history was not filled in", "metric", job.topic.Metric, "zone", job.topic.Zone, "cause", err)
	}
	job.plan(time.Now(), lacked, filled, err != nil)
}

// plan follows a try. Another costs a call to every part, and gains only if one was still being filled itself.
// That takes less time than was lacking, so a short stretch is looked at just once more.
func (job *fill) plan(now time.Time, lacked time.Duration, filled, failed bool) {
	pause := patience << job.vain
	job.due = now.Add(pause)
	switch {
	case filled:
		job.vain = 0
	case failed, lacked >= pause/2, lacked > 0 && job.vain == 0:
		job.vain++
	default:
		job.vain = fillTries
	}
}

// lacking gives the ticks of a job that miss sites, or have no answer. It goes back only to when the
// sites that have returned were last heard, so a site that stays down is not asked about again and again.
func (job *fill) lacking(s *Store) (runs, error) {
	earliest := cmp.Or(job.since, job.rises.from-int64(MaxFilled/time.Second))
	held, err := s.runs(job.topic, earliest, job.rises.to+1)
	if err != nil {
		return nil, err
	}
	if job.since == 0 {
		job.since = earliest
		for _, r := range held.during(earliest, job.rises.from) {
			if r.heard >= job.rises.heard {
				job.since = r.to - 1
			}
		}
	}
	return held.lacking().during(job.since+1, job.rises.to), nil
}

// fillTopic reports how much of a job's time lacked something, and whether it has filled any.
func (k *Keeper) fillTopic(ctx context.Context, job *fill) (lacked time.Duration, filled bool, _ error) {
	topic := job.topic
	known, now := k.Overlay.Snapshot(), k.Overlay.Now()
	spec := known.Spec(topic.Metric)
	host, _ := known.View.Host(topic.Metric, topic.Zone)
	if host != known.Site || spec == nil || len(spec.Bands) > 0 || !k.Store.keepsAnswers() {
		return 0, false, nil
	}
	if err := k.Store.Flush(); err != nil {
		return 0, false, err
	}
	lacking, err := job.lacking(k.Store)
	if err != nil || len(lacking) == 0 {
		return 0, false, err
	}
	lacked = time.Duration(lacking.seconds()) * time.Second
	f := filling{
		topic: topic, spec: spec, shape: known.View.Shape, parts: partsOf(known.View.Shape, topic.Zone),
		host: host, now: now.Unix(), store: k.Store, find: k.findAtPace,
		served: func(tick int64) bool { return k.Serves.Current().At(aggregate.Tick(tick)).Stamp != 0 },
	}
	for _, stretch := range f.wanted(ctx, lacking).joined() {
		some, err := f.fill(ctx, stretch)
		if some {
			filled = true
			k.rowDebts.owe(topic, stretch.from)
		}
		if err != nil {
			return lacked, filled, err
		}
	}
	return lacked, filled, nil
}

// findAtPace is a search that counts towards MendRate.
func (k *Keeper) findAtPace(ctx context.Context, plan *peerv1.RecallRequest) []*Row {
	plan.Mask = encodeMask(k.Metrics.Current().MaskOf(plan.GetMetric()))
	l := &lookup{now: k.Overlay.Now().Unix(), plan: plan}
	k.search(ctx, k.Overlay.Snapshot(), l)
	_ = k.spend(ctx, sizeOf(&peerv1.RecallResponse{Rows: l.rows})) // it fails only once ctx is done
	return l.rows
}
