package main

import (
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// breakdownText writes an answer, and then its parts.
func breakdownText(request *treelinev1.QueryRequest, a *treelinev1.Answer, now time.Time) string {
	in := notation(asGiven)
	if request.GetExact() {
		in = inFull
	}
	text, heading := answerTextIn(in, a, now), "SITE"
	if strings.EqualFold(request.GetBy(), "zone") {
		heading = "ZONE"
	}
	switch {
	case len(a.GetParts()) == 0 || a.GetCoverage().GetSites() == 0:
		return text
	case request.GetKey() != "":
		return text + "\n" + carrierTable(in, heading, a)
	}
	return text + "\n" + partTable(in, heading, a, now)
}

func partTable(in notation, heading string, a *treelinev1.Answer, now time.Time) string {
	headings := []string{heading}
	for _, v := range a.GetValues() {
		headings = append(headings, ">"+strings.ToUpper(v.GetName()))
	}
	if a.GetKeyed() {
		headings = append(headings, "HEAVIEST KEY")
	}
	t := newTable(append(headings, "COVERAGE")...)
	for _, part := range a.GetParts() {
		row := append([]string{part.GetZone()}, in.valueTexts(part.GetValues())...)
		if top := part.GetTop(); len(top) > 0 {
			row = append(row, top[0].GetKey()+" ("+in.keyText(a, top[0])+")")
		} else if a.GetKeyed() {
			row = append(row, absent)
		}
		t.add(append(row, coverageMarks(part, now))...)
	}
	return t.String()
}

// carrierTable lists the parts that may carry the key that was asked for.
func carrierTable(in notation, heading string, a *treelinev1.Answer) string {
	t, none := newTable(heading, "KEY", ">"+strings.ToUpper(keyValue(a))), 0
	for _, part := range a.GetParts() {
		carried := slices.DeleteFunc(slices.Clone(part.GetTop()), func(k *treelinev1.Key) bool { return k.GetHi() == 0 })
		for _, k := range carried {
			t.add(part.GetZone(), k.GetKey(), in.keyText(a, k))
		}
		if len(carried) == 0 {
			none += int(part.GetCoverage().GetSites())
		}
	}
	switch none {
	case int(a.GetCoverage().GetSites()):
		return "No covered site carries it.\n"
	case 0:
		return t.String()
	}
	return t.String() + faint.Render("It has none at "+counted(none, "other covered site")+".") + "\n"
}

func (in notation) keyText(a *treelinev1.Answer, k *treelinev1.Key) string {
	return in.keyUnit(a).span(float64(k.GetLo()), float64(k.GetHi()))
}
