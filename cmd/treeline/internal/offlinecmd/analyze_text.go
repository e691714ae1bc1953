package offlinecmd

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
)

func printReport(w io.Writer, r *offline.Report) error {
	parts := []string{reportTotals(r)}
	if r.IPPackets > 0 {
		sources, destinations := talkerTable("SOURCE", r.TopSrc, r.IPBytes), talkerTable("DESTINATION", r.TopDst, r.IPBytes)
		parts = append(parts, sources, destinations, minuteTable(r.Minutes)+adviceText(r.Minutes))
	}
	if areas := areaTable(r.Minutes); !areas.Empty() {
		parts = append(parts, areas.String())
	}
	return show.Printf(w, "%s", strings.Join(parts, "\n"))
}

func reportTotals(r *offline.Report) string {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%s %s\n", show.Bold.Width(13).Render(label), value) }
	if r.Frames > 0 {
		first, last := captureTime(r.First), captureTime(r.Last)
		length := last.Sub(first).Round(time.Millisecond)
		line("Time", fmt.Sprintf("%s to %s (%s)", first.Format(time.RFC3339), last.Format(time.RFC3339), length))
	}
	line("Frames", show.Count(r.Frames))
	line("IP packets", fmt.Sprintf("%s (%s)", show.Count(r.IPPackets), show.Bytes(r.IPBytes)))
	line("TCP sessions", show.Count(r.Sessions)+" opened")
	for _, other := range []struct {
		label string
		count uint64
		fate  string
	}{
		{"Duplicates", r.Duplicates, "dropped; --keep-duplicates counts them"},
		{"Fragments", r.TunnelFragments, "of tunnels, counted with the packets inside"},
		{"Not IP", r.NotIP, "skipped"},
		{"Malformed", r.Malformed, "skipped"},
		{"Bad TCP/UDP", r.BadTransport, "counted as traffic only; the header is damaged or was not captured"},
	} {
		if other.count > 0 {
			line(other.label, show.Count(other.count)+" "+other.fate)
		}
	}
	return text.String()
}

func talkerTable(heading string, top offline.Top, total uint64) string {
	t := show.NewTable(heading, ">BYTES", ">SHARE")
	for _, talker := range top.Talkers {
		size, share := show.Bytes(talker.Bytes.Hi), show.Percent(float64(talker.Bytes.Hi)/float64(total))
		if least := show.Bytes(talker.Bytes.Lo); least != size {
			size, share = least+" to "+size, "up to "+share
		}
		t.Add(talker.Addr.String(), size, share)
	}
	if top.Exact() {
		return t.String()
	}
	return fmt.Sprintf("%sNot exact: there were too many addresses. Any other has at most %s.\n", t, show.Bytes(top.Floor))
}
