package incident

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/units"
)

// mostNamed is how many sites, sources or clients a sentence names.
const mostNamed = 5

// summaryOf says what is wrong and where. An alert's incident has that of its notice.
func summaryOf(i *Incident) string {
	switch i.GetKind() {
	case Congestion:
		if i.Area != nil {
			return fmt.Sprintf("area %s of %s is congested", i.GetArea(), i.GetZone())
		}
		return i.GetZone() + " is congested"
	case Coverage:
		return "no reports from " + lostSites(i)
	case Flood:
		vector := "flood"
		if i.Vector != nil {
			vector = i.GetVector()
		}
		return strings.TrimSpace(i.GetDirection()+" "+vector) + " on " + i.GetTarget() + ", " + peakRates(i)
	}
	return i.GetSummary()
}

func lostSites(i *Incident) string {
	names := namesOf(i.GetSites())
	if siteIn(i, unnamed) == nil || len(names) <= mostNamed {
		return listed(names)
	}
	return someOf(names, max(len(names), int(lostCount(i))))
}

func peakRates(i *Incident) string {
	var rates []string
	for _, name := range []string{"bits", "packets"} {
		if peak := peakOf(i, name); peak != nil {
			rates = append(rates, RangeText(peak.GetRange(), peak.GetUnit()))
		}
	}
	return strings.Join(rates, " and ")
}

func explanationOf(i *Incident) string {
	var sentences []string
	say := func(format string, names []string) {
		if len(names) > 0 {
			sentences = append(sentences, fmt.Sprintf(format, listed(names)))
		}
	}
	switch subjectOf(i) {
	case Congestion:
		say("Raised by %s.", raisedSigns(i))
		if peak := peakOf(i, "suffering"); peak.GetRange().GetLo() > 0 {
			sentences = append(sentences, fmt.Sprintf("At its worst %.0f clients suffered.", peak.GetRange().GetLo()))
		}
		say("Worst off: %s.", i.GetSuffering())
		say("Most bytes: %s.", withAmounts(i.GetSources()))
	case Coverage:
		if len(i.GetSites()) > 0 {
			sentences = append(sentences, "Answers lack "+lostSites(i)+".")
		}
	case Flood:
		if i.Where != nil {
			sentences = append(sentences, fmt.Sprintf("%s: %s.", i.GetVector(), i.GetWhere()))
		}
		say("It enters by %s.", withAmounts(i.GetSites()))
		say("It comes mainly from %s.", withAmounts(i.GetSources()))
		if i.Where != nil && len(i.GetSources()) == 0 {
			sentences = append(sentences, "No source stands out.")
		}
	}
	return strings.Join(sentences, " ")
}

func raisedSigns(i *Incident) (signs []string) {
	for _, s := range i.GetSigns() {
		if !s.GetRaised() {
			continue
		}
		text := s.GetName() + " " + amountText(s.GetValue(), s.GetUnit(), math.Round)
		if s.Baseline != nil {
			text += " (usually " + amountText(s.GetBaseline(), s.GetUnit(), math.Round) + ")"
		}
		signs = append(signs, text)
	}
	return signs
}

func withAmounts(contributors []*treelinev1.Contributor) (texts []string) {
	for _, c := range contributors {
		texts = append(texts, c.GetName()+" ("+amountOf(c)+")")
	}
	return texts
}

// amountOf words a contributor's rate or share.
func amountOf(c *treelinev1.Contributor) string {
	if c.Share != nil {
		return amountText(c.GetShare(), "ratio", math.Round)
	}
	return RangeText(c.GetRate(), c.GetUnit())
}

// listed joins names as a sentence does.
func listed(names []string) string {
	switch last := len(names) - 1; {
	case last < 1:
		return strings.Join(names, "")
	case last >= mostNamed:
		return someOf(names, len(names))
	default:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
}

func someOf(names []string, count int) string {
	first := names[:mostNamed-1]
	return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), count-len(first))
}

// RangeText words a range in three figures, rounded outwards.
func RangeText(r *treelinev1.Range, unit string) string {
	lo := amountText(r.GetLo(), unit, math.Floor)
	switch {
	case math.IsInf(r.GetHi(), 1):
		return lo + " or more"
	case r.GetLo() == r.GetHi():
		return amountText(r.GetLo(), unit, math.Round)
	}
	hi := amountText(r.GetHi(), unit, math.Ceil)
	if number, loUnit, found := strings.Cut(lo, " "); found && strings.HasSuffix(hi, " "+loUnit) {
		lo = number
	}
	return lo + " to " + hi
}

func amountText(x float64, unit string, round func(float64) float64) string {
	switch unit {
	case "ratio":
		return units.Amount{Number: threeFigures(100*x, round)}.String() + "%"
	case "count", "severity", "sites", "clients":
		return strconv.FormatFloat(round(x), 'f', -1, 64)
	}
	return units.Amount{Number: threeFigures(x, round), Unit: unit}.String()
}

func threeFigures(x float64, round func(float64) float64) float64 {
	if x <= 0 {
		return x
	}
	exponent := int(math.Floor(math.Log10(x))) - 2
	if exponent < 0 { // a division by a power of ten leaves no stray digits
		return round(x*math.Pow10(-exponent)) / math.Pow10(-exponent)
	}
	return round(x/math.Pow10(exponent)) * math.Pow10(exponent)
}
