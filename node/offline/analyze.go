package offline

import (
	"context"

	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A Report sums up some captures.
type Report struct {
	Input
	Sessions       uint64 // opened by a SYN
	TopSrc, TopDst Top
	Minutes        []Minute // those with IP packets
}

// A Minute is one clock minute of a capture.
type Minute struct {
	Start    int64
	Traffic  flow.Counts
	Sessions uint64
	// The state, baselines and raised signs are as of the minute's end, or the
	// capture's. Values and samples are the minute's own.
	congestion.Status
}

// Analyze reads the captures as one stream in time order.
//
// The Report is nil if they could not be read at all. With any other error, it
// covers the frames before that error.
func Analyze(ctx context.Context, paths []string, options Options) (*Report, error) {
	a, err := newAnalyzer(options)
	if err != nil {
		return nil, err
	}
	line := a.pipe(options, nil)
	defer line.Release()
	input, err := a.play(ctx, paths)
	if input == nil {
		return nil, err
	}
	a.finish(input)
	return &a.report, err
}

// An analyzer sums up the deltas of a site that has no metrics and no rules.
type analyzer struct {
	*player
	report  Report
	talkers *talkers
	minute  Minute // the open one
}

func newAnalyzer(options Options) (a *analyzer, err error) {
	a = &analyzer{talkers: newTalkers(maxTalkers)}
	a.player, err = newPlayer(options, site.Config{OnDelta: a.add, Keeper: options.keeper()})
	a.onTick = a.close
	return a, err
}

func (a *analyzer) add(d *flow.Delta) {
	a.minute.Traffic.Bytes += d.Up.Bytes + d.Down.Bytes
	a.minute.Traffic.Packets += d.Up.Packets + d.Down.Packets
	a.minute.Sessions += uint64(d.Opened)
	a.talkers.addBoth(d)
}

// close relies on the site's window being one minute.
func (a *analyzer) close(end int64) {
	if end%minute == 0 {
		a.endMinute(end, a.site.Congestion())
	}
}

// finish ends the last minute, in which the capture stopped. The state
// is that of then, but the window must slide on to hold this minute alone.
func (a *analyzer) finish(input *Input) {
	end, status := a.open, a.site.Congestion()
	if end%minute != 0 {
		end += minute - end%minute
		a.site.Tick(tickAt(end))
	}
	for i, own := range a.site.Congestion().Signs {
		sign := &status.Signs[i]
		sign.Value, sign.HasValue, sign.Samples = own.Value, own.HasValue, own.Samples
	}
	a.endMinute(end, status)
	a.report.Input = *input
	a.report.TopSrc, a.report.TopDst = a.talkers.top()
}

func (a *analyzer) endMinute(end int64, status congestion.Status) {
	if a.minute.Traffic != (flow.Counts{}) {
		a.minute.Start, a.minute.Status = end-minute, status
		a.report.Minutes = append(a.report.Minutes, a.minute)
		a.report.Sessions += a.minute.Sessions
	}
	a.minute = Minute{}
}
