package feed

import (
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site"
)

// describeSite gives the parts of a status that only the site's goroutine knows.
func describeSite(status site.Status, in *input.Input) *treelinev1.StatusResponse {
	stats := status.Stats
	described := &treelinev1.Input{
		State: "reading", Frames: stats.Frames, IpPackets: stats.IPPackets, IpBytes: stats.IPBytes,
		Duplicates: stats.Duplicates + stats.Restored, // a counter must not fall
		NotIp:      stats.NotIP, Malformed: stats.Malformed, Late: stats.Late,
		Flows: stats.Flows, FlowsBegun: stats.Begun, FlowsEvicted: stats.Evicted,
	}
	for _, i := range in.Interfaces() {
		described.Interfaces = append(described.Interfaces, &treelinev1.Interface{
			Name: text(i.Name), Up: i.Up, Outages: i.Outages, Frames: i.Frames, Dropped: i.Dropped,
		})
	}
	if exports := in.Exports(); exports != nil {
		described.IpPackets, described.IpBytes = exports.Traffic.Packets, exports.Traffic.Bytes
		described.Exports = describeExports(exports)
	}
	ended, err := in.Ended()
	switch {
	case in.Name == "":
		described.State, described.Problem = "none", new(input.NoFeed)
	case in.Failed():
		described.State, described.Problem = "failed", new("the pipe was closed")
	case in.Blind() != "":
		described.State, described.Problem = "blind", new(in.Blind())
	case ended:
		described.State, described.Problem = "ended", new("the capture has ended")
	case in.Drops() != "":
		described.Problem = new(text(in.Drops()))
	}
	if in.Name != "" {
		described.Source = new(text(in.Name))
	}
	if err != nil {
		described.Problem = new(text(err.Error()))
	}

	return &treelinev1.StatusResponse{Input: described, Congestion: describeCongestion(&status, described)}
}

// listedExporters is the most that a status describes one by one.
const listedExporters = 100

func describeExports(source *input.Exports) *treelinev1.Exports {
	stats, exporters := source.Stats(), source.Exporters()
	exports := &treelinev1.Exports{NotExport: stats.NotExport, Refused: stats.Refused}
	exports.Total = describeCounts(stats.Counts)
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
