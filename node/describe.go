package node

import (
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site/feed"
)

func timestamp(tick aggregate.Tick) *timestamppb.Timestamp { return timestamppb.New(tick.Time()) }

// describeSite gives the parts of a status that only the site's goroutine knows.
func describeSite(site *feed.Site, in *feed.Input) *treelinev1.StatusResponse {
	stats := site.Stats()
	input := &treelinev1.Input{
		State: "reading", Frames: stats.Frames, IpPackets: stats.IPPackets, IpBytes: stats.IPBytes,
		Duplicates: stats.Duplicates + stats.Restored, // a counter must not fall
		NotIp:      stats.NotIP, Malformed: stats.Malformed, Late: stats.Late,
		Flows: stats.Flows, FlowsBegun: stats.Begun, FlowsEvicted: stats.Evicted,
	}
	for _, i := range in.Interfaces() {
		input.Interfaces = append(input.Interfaces, &treelinev1.Interface{Name: text(i.Name), Up: i.Up, Outages: i.Outages, Frames: i.Frames, Dropped: i.Dropped})
	}
	if exports := in.Exports(); exports != nil {
		input.IpPackets, input.IpBytes, input.Exports = exports.Traffic.Packets, exports.Traffic.Bytes, describeExports(exports)
	}
	ended, err := in.Ended()
	switch {
	case in.Name == "":
		input.State, input.Problem = "none", new(feed.NoFeed)
	case in.Failed():
		input.State, input.Problem = "failed", new("the pipe was closed")
	case in.Blind() != "":
		input.State, input.Problem = "blind", new(in.Blind())
	case ended:
		input.State, input.Problem = "ended", new("the capture has ended")
	}
	if in.Name != "" {
		input.Source = new(text(in.Name))
	}
	if err != nil {
		input.Problem = new(text(err.Error()))
	}

	status := site.Congestion()
	congestion := &treelinev1.Congestion{State: status.State.String()}
	for _, s := range status.Signs {
		sign := &treelinev1.Sign{Name: s.Name, Unit: string(s.Unit), Samples: s.Samples, Raised: s.Raised}
		if s.HasValue {
			sign.Value = &s.Value
		}
		if s.HasBaseline {
			sign.Baseline = &s.Baseline
		}
		congestion.Signs = append(congestion.Signs, sign)
	}
	return &treelinev1.StatusResponse{Input: input, Congestion: congestion}
}

// listedExporters is the most that a status describes one by one.
const listedExporters = 100

func describeExports(source *feed.Exports) *treelinev1.Exports {
	stats, exporters := source.Stats(), source.Exporters()
	exports := &treelinev1.Exports{NotExport: stats.NotExport, Refused: stats.Refused, Total: describeCounts(stats.Counts)}
	if count, last := source.Strangers(); count > 0 {
		exports.Strangers, exports.LastStranger = count, new(last.String())
	}
	if socket := source.Socket(); socket.Buffer > 0 {
		exports.SocketBufferBytes, exports.SocketDropped = new(uint64(socket.Buffer)), &socket.Dropped
	}
	notes := source.Notes()
	for _, note := range notes[:min(len(notes), listedExporters)] {
		exports.Notes = append(exports.Notes, note.String())
	}
	for _, e := range exporters[:min(len(exporters), listedExporters)] {
		exports.Exporters = append(exports.Exporters, DescribeExporter(e))
	}
	return exports
}

// DescribeExporter gives an exporter as a status shows it.
func DescribeExporter(e netflow.Exporter) *treelinev1.Exporter {
	exporter := describeCounts(e.Counts)
	exporter.Address, exporter.Formats, exporter.Rates = new(e.Address.String()), e.Formats, e.Rates
	return exporter
}

func describeCounts(c netflow.Counts) *treelinev1.Exporter {
	return &treelinev1.Exporter{
		Datagrams: c.Datagrams, Records: c.Records, UnratedRecords: c.Unrated, UndecodedSets: c.UndecodedSets,
		Malformed: c.Malformed, Lost: c.Lost(), EvictedTemplates: c.Evicted, LongestRecordS: c.Longest.Seconds(),
		Overdue: c.Overdue, Copies: c.Copies.Datagrams,
	}
}

// text makes a file's name fit for protobuf, whose strings must be UTF-8.
func text(s string) string { return strings.ToValidUTF8(s, "?") }
