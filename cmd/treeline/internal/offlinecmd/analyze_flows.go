package offlinecmd

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/offline"
)

// analyzeExports is analyze with --flows.
func (f *analyzeFlags) analyzeExports(cmd *cobra.Command, paths []string) error {
	bar := show.NewProgress(cmd.ErrOrStderr(), "reading")
	f.options.Progress = bar.Set
	report, err := offline.Exports(cmd.Context(), paths, f.rates, f.options)
	bar.Clear()
	if report == nil {
		return err
	}
	defer cli.PrintInputWarnings(cmd.ErrOrStderr(), &report.Input)
	if f.asHTML {
		return cmp.Or(printExportsHTML(cmd.OutOrStdout(), paths, report, err), err)
	}
	if f.asJSON {
		return cmp.Or(show.JSON(cmd.OutOrStdout(), newExportReportJSON(report)), err)
	}
	return cmp.Or(printExportReport(cmd.OutOrStdout(), report), err)
}

func printExportReport(w io.Writer, r *offline.ExportReport) error {
	var totals show.Labelled
	exports := r.Exports.AsExported()
	totals.Line("Frames", "%s, with %s", show.Count(r.Frames), show.Counted(exports.Datagrams, "export datagram"))
	if r.Duplicates > 0 {
		totals.Line("Duplicates", "%s dropped; --keep-duplicates counts them", show.Count(r.Duplicates))
	}
	if copies := exports.Copies.Datagrams; copies > 0 {
		totals.Line("Copies", "%s delivered again; the traffic leaves them out", show.Counted(copies, "datagram"))
	}
	exported := exports.Exported
	totals.Line("Records", "%s, of %s (%s)",
		show.Count(exports.Records), show.Counted(exported.Packets, "packet"), show.Bytes(exported.Bytes))
	totals.Line("Traffic", "%s", trafficText(r))
	passed := passedText(r)
	if passed != "" {
		totals.Line("Passed", "%s", passed)
	}
	parts := []string{totals.String()}
	if len(r.Exporters) > 0 {
		parts = append(parts, show.ExporterTable(describeExporters(r)))
	}
	if r.IPBytes > 0 {
		sources, destinations := talkerTable("SOURCE", r.TopSrc, r.IPBytes), talkerTable("DESTINATION", r.TopDst, r.IPBytes)
		if passed != "" {
			sources = passedTable("SOURCE", r.TopSrc, r.Passed.TopSrc, r.IPBytes)
			destinations = passedTable("DESTINATION", r.TopDst, r.Passed.TopDst, r.IPBytes)
		}
		parts = append(parts, sources, destinations, exportMinuteTable(r))
	}
	if areas := areaTable(r.Minutes); !areas.Empty() {
		parts = append(parts, areas.String())
	}
	return show.Printf(w, "%s", strings.Join(parts, "\n"))
}

// exportMinuteTable has the states only if some minute has a utilisation.
func exportMinuteTable(r *offline.ExportReport) string {
	headings, columns := []string{"MINUTE", ">BYTES", ">PACKETS"}, measuredColumns(r.Minutes)
	for _, c := range columns {
		headings = append(headings, ">"+strings.ToUpper(c.Heading))
	}
	if len(columns) > 0 {
		headings = append(headings, "STATE", "RAISED")
	}
	t := show.NewTable(headings...)
	for _, m := range r.Minutes {
		packets := textOr(show.Count(m.Traffic.Packets), r.HasPackets(), show.Absent)
		cells := []string{startText(m), show.Bytes(m.Traffic.Bytes), packets}
		for _, c := range columns {
			cells = append(cells, c.Text(m))
		}
		if len(columns) > 0 {
			cells = append(cells, show.StyledState(m.State.String()), raisedText(&m.Verdict))
		}
		t.Add(cells...)
	}
	return t.String()
}

// trafficText describes what the records tell of.
func trafficText(r *offline.ExportReport) string {
	packets := textOr(show.Counted(r.IPPackets, "IP packet"), r.HasPackets(), "packets unknown")
	volume := textOr(show.Bytes(r.IPBytes), r.HasBytes(), "bytes unknown")
	text := fmt.Sprintf("%s (%s)", packets, volume)
	if r.Exports.Sampled > 0 {
		text += ", estimated from samples"
	}
	return text
}

func textOr(text string, known bool, otherwise string) string {
	if !known {
		return otherwise
	}
	return text
}

func describeExporters(r *offline.ExportReport) (exporters []*treelinev1.Exporter) {
	for _, e := range r.Exporters {
		exporters = append(exporters, feed.DescribeExporter(e))
	}
	return exporters
}

// exportReportJSON hides behind null the counts that exports cannot give.
type exportReportJSON struct {
	reportJSON
	IPPackets *uint64            `json:"ip_packets"`
	IPBytes   *uint64            `json:"ip_bytes"`
	Sessions  *uint64            `json:"sessions"`
	Minutes   []exportMinuteJSON `json:"minutes"`
	Flows     flowsJSON          `json:"flows"`
	Passed    passedJSON         `json:"passed"`
}

type exportMinuteJSON struct {
	minuteJSON
	Bytes      *uint64 `json:"bytes"`
	Packets    *uint64 `json:"packets"`
	Sessions   *uint64 `json:"sessions"`
	RTTSamples *uint64 `json:"rtt_samples"`
	Ended      *uint64 `json:"ended"`
	Sent       *uint64 `json:"sent"`

	DelaySamples   *uint64 `json:"delay_samples"`
	QUICRTTSamples *uint64 `json:"quic_rtt_samples"`
}

type flowsJSON struct {
	Records       uint64 `json:"records"`
	Bytes         uint64 `json:"bytes"`
	Packets       uint64 `json:"packets"`
	ScaledBytes   uint64 `json:"scaled_bytes"`
	ScaledPackets uint64 `json:"scaled_packets"`
	UndecodedSets uint64 `json:"undecoded_sets"`
	Sampled       bool   `json:"sampled"`
	Exporters     []any  `json:"exporters"`
}

func newExportReportJSON(r *offline.ExportReport) exportReportJSON {
	e := r.Exports.AsExported()
	report := exportReportJSON{reportJSON: newReportJSON(&r.Report), Minutes: []exportMinuteJSON{}, Flows: flowsJSON{
		Records: e.Records, Bytes: e.Exported.Bytes, Packets: e.Exported.Packets,
		ScaledBytes: e.Scaled.Bytes, ScaledPackets: e.Scaled.Packets,
		UndecodedSets: e.UndecodedSets, Sampled: e.Sampled+e.Unrated > 0, Exporters: []any{},
	}}
	report.Passed = newPassedJSON(r)
	report.IPPackets, report.IPBytes = show.OrNull(r.IPPackets, r.HasPackets()), show.OrNull(r.IPBytes, r.HasBytes())
	for _, m := range report.reportJSON.Minutes {
		volume, packets := show.OrNull(m.Bytes, r.HasBytes()), show.OrNull(m.Packets, r.HasPackets())
		report.Minutes = append(report.Minutes, exportMinuteJSON{minuteJSON: m, Bytes: volume, Packets: packets})
	}
	for _, exporter := range describeExporters(r) {
		report.Flows.Exporters = append(report.Flows.Exporters, api.JSON(exporter))
	}
	return report
}
