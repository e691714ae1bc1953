package offline

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
)

// An ExportReport sums up captures of flow exports. Frames and times are the
// capture's; IP packets, top lists and minutes are of the traffic that the
// records tell of, scaled. Sessions cannot be known, and congestion only by utilisation.
type ExportReport struct {
	Report
	Passed    Passed
	Exports   netflow.Stats
	Exporters []netflow.Exporter
	Notes     []netflow.Note
	CutShort  []error // as in capture.Stream

	lacksPackets bool // some record counted bytes alone
}

// HasBytes is false if no record had a byte counter.
func (r *ExportReport) HasBytes() bool {
	return r.Exports.Unsized == 0 || r.Exports.Unsized < r.Exports.Records
}

// HasPackets is false if some records, or all, left their packets uncounted.
func (r *ExportReport) HasPackets() bool { return !r.lacksPackets && (r.HasBytes() || r.IPPackets > 0) }

// Exports is Analyze for captures of NetFlow, IPFIX and sFlow datagrams.
//
// Routers state their rates only now and then, so files are read a second time
// if any record came before its rate.
func Exports(ctx context.Context, paths []string, rates netflow.Rates, options Options) (*ExportReport, error) {
	first := &exportAnalyzer{}
	config := netflow.Config{Rates: rates, KeepCopies: options.KeepDuplicates, OnRecord: first.take}
	first.decoder = netflow.NewDecoder(config)
	report, err := first.read(ctx, paths, options)
	again := &exportAnalyzer{}
	config.OnRecord = again.take
	again.decoder = first.decoder.Hindsight(config)
	if report == nil || ctx.Err() != nil || again.decoder == nil || slices.ContainsFunc(paths, readsOnce) {
		return report, err
	}
	return again.read(ctx, paths, options)
}

func readsOnce(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err != nil || !info.Mode().IsRegular()
}

type exportAnalyzer struct {
	decoder  *netflow.Decoder
	talkers  *talkers
	minutes  spread
	verdicts exportVerdicts
	doubts   doubts
	kept     exportKeeper
	record   flow.Record // at hand
	report   ExportReport
}

func (a *exportAnalyzer) read(ctx context.Context, paths []string, options Options) (*ExportReport, error) {
	traffic, err := newPlayer(options, site.Config{})
	if err != nil {
		return nil, err
	}
	a.verdicts = newExportVerdicts(traffic.site, a.decoder, options.Judging)
	a.talkers, a.minutes, a.kept.keeper = newTalkers(maxTalkers), spread{}, options.keeper()
	var frames meter.Stats
	isCopy := copyFilter(options)
	traffic.decode = func(f *packet.Frame) {
		frames.Frames++
		if isCopy(f) {
			frames.Duplicates++
		} else {
			a.decoder.AddFrame(f)
		}
	}
	// By a minute's end, datagrams that were only out of order have come.
	traffic.onTick = func(end int64) {
		a.kept.tick(tickAt(end))
		a.verdicts.tick(end)
		if end%minute == 0 {
			a.judge(end, tickAt(end))
		}
	}
	input, err := traffic.play(ctx, paths)
	if input == nil {
		return nil, err
	}
	a.decoder.Settle(math.MaxInt64)
	input.Stats = frames

	r := &a.report
	r.Input = *input
	r.TopSrc, r.TopDst = a.talkers.top()
	r.Minutes = a.minutes.rows()
	a.verdicts.fill(r.Minutes, traffic.open)
	for _, m := range r.Minutes {
		r.IPBytes += m.Traffic.Bytes
		r.IPPackets += m.Traffic.Packets
	}
	r.Exports, r.Exporters, r.CutShort = a.decoder.Stats(), a.decoder.Exporters(), traffic.stream.CutShort()
	r.Passed = a.passed()
	r.Warnings = append(r.Warnings, exportWarnings(r.Exports)...)
	if r.Passed.Unbounded != "" && r.Exports.Datagrams > 0 {
		r.Warnings = append(r.Warnings, "the traffic that passed has no upper bound: "+r.Passed.Unbounded)
	}
	r.Notes = a.decoder.Notes()
	for _, note := range r.Notes {
		r.Warnings = append(r.Warnings, note.String())
	}
	return r, err
}

// judge takes the doubts about the records up to a time, which is in the tick.
func (a *exportAnalyzer) judge(now int64, tick aggregate.Tick) {
	doubt := a.decoder.Doubt(now)
	a.doubts.add(doubt)
	a.kept.judge(tick, doubt)
}

// passed follows the rest of the report.
func (a *exportAnalyzer) passed() Passed {
	r, d := &a.report, &a.doubts
	last := tickAt(r.Last) + 1
	a.kept.tick(last)
	a.judge(r.Last, last)
	switch {
	case r.Exports.Retractions > 0:
		d.add(flow.Doubt{Unbounded: netflow.Retracted})
		d.Bytes.Spurious, d.Packets.Spurious = r.IPBytes, r.IPPackets
		a.kept.retract()
	case r.Exports.Records == r.Exports.Unsized:
		d.add(flow.Doubt{Unbounded: "no record tells of any bytes"})
	}
	return d.passed(&r.Report)
}

// copyFilter recognises duplicates as a meter does. tcpdump -i any shows each
// datagram twice if it came over a VLAN, bond or bridge.
func copyFilter(options Options) func(*packet.Frame) bool {
	duplicates := packet.NewDuplicates(packet.NewHasher(rand.Uint64()))
	var p packet.Packet
	return func(f *packet.Frame) bool {
		return !options.KeepDuplicates && packet.Decode(f, &p) == packet.IP && duplicates.Seen(&p, f.Time)
	}
}

func (a *exportAnalyzer) take(r *netflow.Record) {
	hasTraffic := r.ForSite(&a.record)
	if hasTraffic {
		a.report.lacksPackets = a.report.lacksPackets || a.record.LacksPackets
		a.talkers.addBoth(&a.record.Delta)
		a.minutes.add(&a.record)
		a.kept.add(&a.record)
		a.doubts.addVariance(&a.record.Delta)
		a.verdicts.add(&a.record, r.Unrated || r.Unsized)
	}
}

func exportWarnings(stats netflow.Stats) (lines []string) {
	if stats.Datagrams == 0 {
		lines = append(lines, "no NetFlow, IPFIX or sFlow datagram was found; "+
			"capture the collector's UDP port with whole frames, or leave out --flows")
	}
	unsized := stats.Unsized
	if unsized < stats.Records { // a firewall's other events have the bytes
		unsized -= stats.Events
	}
	for _, w := range []struct {
		count  uint64
		format string
	}{
		{stats.UnreadSets(), "sets whose template had not come: %d; their records are left out; " +
			"capture for longer than the exporter's template interval"},
		{stats.Unrated, "sampled records with no stated rate: %d; they count unscaled; give the rate with --sampling-rate"},
		{unsized, "records with no byte counter: %d; they add no bytes; " +
			"if they tell of traffic, add one to the exporter's flow record"},
		{stats.Malformed, "damaged datagrams or records: %d; check that the capture keeps whole frames"},
		{stats.Lost(), "skipped sequence numbers: %d; some exports are not in the capture"},
		{stats.Refused, "datagrams left out because there were too many exporters: %d; split the capture by source address"},
	} {
		if w.count > 0 {
			lines = append(lines, fmt.Sprintf(w.format, w.count))
		}
	}
	if stats.Longest > longestSpread {
		lines = append(lines, fmt.Sprintf("records span up to %v, and each is spread over its last day at most; "+
			"check the exporter's clock and its active timeout", stats.Longest.Truncate(time.Second)))
	}
	return lines
}
