package show

import (
	"fmt"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// lasted has a + where an incident may have lasted longer than it was seen to.
func lasted(i *treelinev1.Incident) string {
	if i.GetEnded() == nil {
		return Alarm.Render("ongoing")
	}
	text := i.GetEnded().AsTime().Sub(i.GetBegan().AsTime()).String()
	if i.GetEndUnseen() || i.GetBeginningUnseen() {
		text += "+"
	}
	return text
}

func headline(i *treelinev1.Incident) string {
	if i.Alert != nil {
		return Printable(i.GetAlert() + ": " + i.GetSummary())
	}
	return Printable(i.GetSummary())
}

// IncidentTable lists incidents, one on a line.
func IncidentTable(incidents []*treelinev1.Incident) string {
	t := NewTable("ID", "BEGAN", ">LASTED", "KIND", "ZONE", "WHAT")
	for _, i := range incidents {
		t.Add(i.GetId(), Time(i.GetBegan()), lasted(i), i.GetKind(), i.GetZone(), headline(i))
	}
	return t.String()
}

// Incident shows one in full.
func Incident(i *treelinev1.Incident) string {
	var page Labelled
	page.WriteString(Bold.Render(headline(i)) + "\n\n")
	page.Line("Incident", "%s, of the kind %s, in %s", i.GetId(), i.GetKind(), i.GetZone())
	page.Line("Began", "%s", beganText(i))
	page.Line("Raised", "%s", Time(i.GetRaised()))
	page.Line("Ended", "%s", endedText(i))
	if i.GetRelapses() > 0 {
		page.Line("Came back", "%s", Counted(i.GetRelapses(), "time"))
	}
	if len(i.GetPeak()) > 0 {
		page.Line("Peak", "%s", peaksText(i))
	}
	if i.Explanation != nil && i.GetKind() != "coverage" { // whose table says more
		page.Line("Why", "%s", Printable(i.GetExplanation()))
	}
	if i.GetWithheld() {
		page.Line("Withheld", "this token may not ask about kept flows or clients")
	}
	if i.GetLink() != "" { // which must stay on one line, to be opened
		page.WriteString(Bold.Width(labelWidth).Render("Link") + i.GetLink() + "\n")
	}
	if len(i.GetSigns()) > 0 {
		page.WriteString("\n" + signTable(&treelinev1.Congestion{Signs: i.GetSigns()}))
	}
	if i.GetKind() == "coverage" {
		page.WriteString("\n" + lostTable(i.GetSites()))
	}
	return page.String()
}

func beganText(i *treelinev1.Incident) string {
	if i.GetBeginningUnseen() {
		return Time(i.GetBegan()) + " or earlier; it was under way when first seen"
	}
	return Time(i.GetBegan())
}

func endedText(i *treelinev1.Incident) string {
	switch {
	case i.GetEnded() == nil:
		return "not yet; last seen at " + Time(i.GetSeen())
	case i.GetEndUnseen():
		return fmt.Sprintf("unseen, between %s and %s", Time(i.GetEnded()), Time(i.GetOverBy()))
	}
	return Time(i.GetEnded()) + ", after " + lasted(i)
}

func peaksText(i *treelinev1.Incident) string {
	var lines []string
	for _, p := range i.GetPeak() {
		lo, hi := p.GetRange().GetLo(), p.GetRange().GetHi()
		text := p.GetName() + " " + Unit(p.GetUnit()).Span(lo, hi)
		switch unit := p.GetUnit(); {
		case unit == "severity":
			text = SeverityState(uint64(lo))
		case unit == "sites" || unit == "clients":
			text = Counted(uint64(lo), strings.TrimSuffix(unit, "s")) + " " + p.GetName()
		case i.GetKind() == "flood":
			text = Unit(unit).Span(lo, hi)
		}
		lines = append(lines, text+" at "+Time(p.GetTime()))
	}
	return strings.Join(lines, "\n")
}

func lostTable(sites []*treelinev1.Contributor) string {
	t := NewTable("SITE", "LOST", "BACK")
	for _, site := range sites {
		back := Absent
		if site.GetUntil() != nil {
			back = Time(site.GetUntil())
		}
		t.Add(site.GetName(), Time(site.GetSince()), back)
	}
	return t.String()
}
