package offlinecmd

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// areasShown is the most areas of one minute that text and HTML name.
const areasShown = 10

// A signColumn is one sign in a report.
type signColumn struct {
	sign           int
	Heading, Title string
}

// signColumns has the three signs of TCP's sessions, and each other that some minute has a value of.
func signColumns(minutes []offline.Minute) []signColumn {
	return append([]signColumn{
		{congestion.RTT, "RTT", "Handshake RTT"},
		{congestion.FINNoACK, "FIN-No-ACK", "FIN-No-ACK"},
		{congestion.Retransmits, "Retransmits", "Retransmissions"},
	}, measuredColumns(minutes)...)
}

// measuredColumns has those others alone.
func measuredColumns(minutes []offline.Minute) (columns []signColumn) {
	for _, c := range []signColumn{
		{congestion.Delay, "Delay", "Delay in long flows"},
		{congestion.QUICRTT, "QUIC RTT", "QUIC handshake RTT"},
		{congestion.UtilisationDown, "Down", "Utilisation down"},
		{congestion.UtilisationUp, "Up", "Utilisation up"},
	} {
		if slices.ContainsFunc(minutes, func(m offline.Minute) bool { return m.Signs[c.sign].HasValue }) {
			columns = append(columns, c)
		}
	}
	return columns
}

// Text writes the sign's value in a minute.
func (c signColumn) Text(m offline.Minute) string {
	sign := m.Signs[c.sign]
	return textOr(show.Unit(sign.Unit).One(sign.Value), sign.HasValue, show.Absent)
}

func minuteTable(minutes []offline.Minute) string {
	headings, columns := []string{"MINUTE", ">BYTES", ">SESSIONS"}, signColumns(minutes)
	for _, c := range columns {
		headings = append(headings, ">"+strings.ToUpper(c.Heading))
	}
	t := show.NewTable(append(headings, "STATE", "RAISED")...)
	for _, m := range minutes {
		cells := []string{startText(m), show.Bytes(m.Traffic.Bytes), show.Count(m.Sessions)}
		for _, c := range columns {
			cells = append(cells, c.Text(m))
		}
		t.Add(append(cells, show.StyledState(m.State.String()), raisedText(&m.Verdict))...)
	}
	return t.String()
}

func startText(m offline.Minute) string { return captureTime(m.Start).Format(time.RFC3339) }

// raisedText leaves out the values, which have their columns.
func raisedText(v *congestion.Verdict) string {
	var reasons []string
	for _, sign := range v.Signs {
		switch {
		case sign.Raised && sign.HasBaseline:
			reasons = append(reasons, fmt.Sprintf("%s (baseline %s)", sign.Name, show.Unit(sign.Unit).One(sign.Baseline)))
		case sign.Raised:
			reasons = append(reasons, sign.Name)
		}
	}
	text := strings.Join(reasons, ", ")
	if text != "" && v.Suffering > 0 {
		text += "; " + show.Suffering(v.Suffering, v.Clients)
	}
	return text
}

// adviceOf gives each piece of advice on the unjudged minutes once.
func adviceOf(minutes []offline.Minute) (texts []string) {
	for _, m := range minutes {
		for _, advice := range m.Advice {
			if !slices.Contains(texts, advice.Text()) {
				texts = append(texts, advice.Text())
			}
		}
	}
	return texts
}

func adviceText(minutes []offline.Minute) string {
	var text show.Labelled
	for _, advice := range adviceOf(minutes) {
		text.Line("Unjudged", "%s", advice)
	}
	return text.String()
}

// An areaRow is an area that is raised at the end of a minute, or stands for more of them.
type areaRow struct{ Minute, Area, State, Suffering, Reasons string }

func areaRows(minutes []offline.Minute) (rows []areaRow) {
	for _, m := range minutes {
		for _, a := range m.Areas[:min(len(m.Areas), areasShown)] {
			described := feed.DescribeVerdict(&a.Verdict)
			suffering, reasons := show.SufferingOf(described), strings.Join(show.RaisedSigns(described), ", ")
			rows = append(rows, areaRow{startText(m), a.Area.String(), a.State.String(), suffering, reasons})
		}
		if more := m.RaisedAreas - areasShown; more > 0 {
			rows = append(rows, areaRow{Minute: startText(m), Area: "and " + show.Count(uint64(more)) + " more"})
		}
	}
	return rows
}

func areaTable(minutes []offline.Minute) *show.Table {
	t := show.NewTable("MINUTE", "AREA", "STATE", ">SUFFERING", "RAISED BY")
	for _, row := range areaRows(minutes) {
		t.Add(row.Minute, row.Area, show.StyledState(row.State), row.Suffering, row.Reasons)
	}
	return t
}
