package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// answerText writes an answer in full. Its caveats come before its numbers.
func answerText(a *treelinev1.Answer, now time.Time) string { return answerTextIn(asGiven, a, now) }

func answerTextIn(in notation, a *treelinev1.Answer, now time.Time) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s in %s, over the %d s to %s\n", bold.Render(a.GetMetric()), bold.Render(a.GetZone()), a.GetWindowS(), tickText(a))
	source := coverageText(a.GetCoverage())
	if a.Host != nil {
		source += ", computed at " + a.GetHost()
	}
	fmt.Fprintf(&text, "%s\n%s%s", faint.Render(source), caveatLines(a, now), contextLines(a.GetCoverage()))
	switch {
	case a.GetCoverage().GetSites() == 0:
	case listsStates(a):
		text.WriteString("\n" + stateTable(a))
	case len(a.GetDistributions()) > 0:
		text.WriteString("\n" + valueTable(in, a) + "\n" + distributionTable(in, a))
	case a.GetKeyed():
		text.WriteString("\n" + valueTable(in, a) + "\n" + keyTable(in, a))
	default:
		text.WriteString("\n" + valueTable(in, a))
	}
	return text.String()
}

// answerLine writes an answer on one line.
func answerLine(a *treelinev1.Answer, now time.Time) string {
	return faint.Render(tickText(a)) + "  " + answerSummary(a, now)
}

func answerSummary(a *treelinev1.Answer, now time.Time) string {
	return coverageMarks(a, now) + "  " + strings.Join(answerFigures(a), "  ")
}

func answerFigures(a *treelinev1.Answer) []string {
	if a.GetCoverage().GetSites() == 0 {
		return []string{absent}
	}
	var parts []string
	if listsStates(a) {
		for _, k := range a.GetTop() {
			parts = append(parts, k.GetKey()+" "+styledState(severityState(k.GetHi())))
		}
		return append(parts, otherStates(a))
	}
	for _, v := range a.GetValues() {
		parts = append(parts, bold.Render(v.GetName())+" "+valueText(v))
	}
	for _, d := range a.GetDistributions() {
		parts = append(parts, bold.Render(d.GetKey()))
		for _, v := range d.GetValues() {
			parts[len(parts)-1] += " " + v.GetName() + " " + valueText(v)
		}
	}
	if a.Floor != nil && len(a.GetDistributions()) == 0 {
		u := keyUnit(a)
		for _, k := range a.GetTop() {
			parts = append(parts, bold.Render(k.GetKey())+" "+u.span(float64(k.GetLo()), float64(k.GetHi())))
		}
		parts = append(parts, "any other at most "+u.bound(float64(a.GetFloor())))
	}
	return parts
}

func tickText(a *treelinev1.Answer) string { return a.GetTime().AsTime().Format(time.RFC3339) }

func valueTable(in notation, a *treelinev1.Answer) string {
	t := newTable("VALUE", "RANGE")
	for _, v := range a.GetValues() {
		t.add(v.GetName(), in.valueText(v))
	}
	return t.String()
}

// keyValue names the value that a keyed metric's keys add up to.
func keyValue(a *treelinev1.Answer) string {
	if !a.GetKeyed() || len(a.GetValues()) == 0 {
		return ""
	}
	return a.GetValues()[0].GetName()
}

// keyUnit is that of a keyed metric's keys and floor.
func (in notation) keyUnit(a *treelinev1.Answer) unit { return in(string(api.Unit(a, keyValue(a)))) }

func keyUnit(a *treelinev1.Answer) unit { return notation(asGiven).keyUnit(a) }

func keyTable(in notation, a *treelinev1.Answer) string {
	if a.Floor == nil {
		return "The total is too large to count, so no key has a range.\n"
	}
	u, total := in.keyUnit(a), api.Value(a, keyValue(a))
	floor := u.bound(float64(a.GetFloor()))
	if len(a.GetTop()) == 0 {
		return "No key reaches the threshold. Each has at most " + floor + ".\n"
	}
	t := newTable("KEY", ">"+strings.ToUpper(keyValue(a)), ">SHARE")
	for _, k := range a.GetTop() {
		lo, hi, share := float64(k.GetLo()), float64(k.GetHi()), absent
		if total.GetLo() > 0 {
			share = inPercent.span(lo/total.GetHi(), min(hi/total.GetLo(), 1))
		}
		t.add(k.GetKey(), u.span(lo, hi), share)
	}
	return t.String() + faint.Render("Any other key has at most "+floor+".") + "\n"
}

// distributionTable gives the percentiles of each key, those with most samples first.
func distributionTable(in notation, a *treelinev1.Answer) string {
	rows, headings := slices.Clone(a.GetDistributions()), []string{"KEY"}
	slices.SortStableFunc(rows, func(a, b *treelinev1.Distribution) int { return cmp.Compare(mostSamples(b), mostSamples(a)) })
	for _, v := range rows[0].GetValues() {
		headings = append(headings, ">"+strings.ToUpper(v.GetName()))
	}
	t := newTable(headings...)
	for _, d := range rows {
		t.add(append([]string{d.GetKey()}, in.valueTexts(d.GetValues())...)...)
	}
	return t.String() + faint.Render("Any other key has at most "+counted(a.GetFloor(), "sample")+" in each band.") + "\n"
}

func mostSamples(d *treelinev1.Distribution) float64 {
	return api.Value(&treelinev1.Answer{Values: d.GetValues()}, "samples").GetHi()
}

func (in notation) valueTexts(values []*treelinev1.Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, in.valueText(v))
	}
	return texts
}

// listsStates reports whether an answer's keys are sites, with their congestion states.
func listsStates(a *treelinev1.Answer) bool { return keyUnit(a) == inStates }

func severityState(severity uint64) string {
	return [...]string{"normal", "warning", "congested"}[min(severity, 2)]
}

func styledState(state string) string { return stateStyle(state).Render(state) }

func stateTable(a *treelinev1.Answer) string {
	if len(a.GetTop()) == 0 {
		return otherStates(a) + "\n"
	}
	t := newTable("SITE", "STATE")
	for _, k := range a.GetTop() {
		t.add(k.GetKey(), styledState(severityState(k.GetHi())))
	}
	return t.String() + otherStates(a) + "\n"
}

// otherStates speaks for the covered sites that are not listed.
func otherStates(a *treelinev1.Answer) string {
	rest := max(int(a.GetCoverage().GetSites())-len(a.GetTop()), 0)
	if a.GetFloor() > 0 {
		return fmt.Sprintf("%s not listed, at worst %s", counted(rest, "site"), styledState(severityState(a.GetFloor())))
	}
	return counted(rest, "site") + " " + styledState("normal")
}
