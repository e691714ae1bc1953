package analysis

import (
	"context"

	"github.com/treeline-net/treeline/node/congestion"
	"github.com/treeline-net/treeline/node/flow"
	"github.com/treeline-net/treeline/node/meter"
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
	a := &analyzer{src: newTalkers(maxTalkers), dst: newTalkers(maxTalkers)}
	p := newPlayer(options, meter.Config{OnDelta: a.add})
	a.meter, p.onClose = p.meter, a.close
	input, err := p.play(ctx, paths)
	if input == nil {
		return nil, err
	}
	a.endMinute(p.open)
	a.report.Input, a.report.TopSrc, a.report.TopDst = *input, a.src.top(), a.dst.top()
	return &a.report, err
}

type analyzer struct {
	meter    *meter.Meter
	report   Report
	src, dst *talkers
	minute   Minute // the open one
	signs    congestion.Tally
}

func (a *analyzer) add(d *flow.Delta) {
	a.minute.Traffic.Bytes += d.Up.Bytes + d.Down.Bytes
	a.minute.Traffic.Packets += d.Up.Packets + d.Down.Packets
	a.minute.Sessions += uint64(d.Opened)
	a.signs.Add(d)
	client, server := d.Client.Addr(), d.Server.Addr()
	a.src.add(client, d.Up.Bytes)
	a.dst.add(server, d.Up.Bytes)
	a.src.add(server, d.Down.Bytes)
	a.dst.add(client, d.Down.Bytes)
}

func (a *analyzer) close(end int64) {
	if end%minute == 0 {
		a.endMinute(end)
	}
}

// endMinute ends the minute that holds the second before end.
func (a *analyzer) endMinute(end int64) {
	if row := a.minute; row.Traffic.Packets > 0 {
		row.Start, row.Status = (end-1)/minute*minute, a.meter.Congestion()
		for i, own := range a.signs.Signs() {
			sign := &row.Signs[i]
			sign.Value, sign.HasValue, sign.Samples = own.Value, own.HasValue, own.Samples
		}
		a.report.Minutes = append(a.report.Minutes, row)
		a.report.Sessions += row.Sessions
	}
	a.minute, a.signs = Minute{}, congestion.Tally{}
}
