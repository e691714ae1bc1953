package main

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// oldAfter is the age from which an answer is marked as old. The slowest
// built-in metric has a tick every 5 s, which takes a few more to settle.
const oldAfter = 10 * time.Second

// oldAge is oldAfter, or more for a metric that is slower still.
func oldAge(a *treelinev1.Answer) time.Duration {
	return max(oldAfter, time.Duration(a.GetEveryS())*time.Second+oldAfter/2)
}

// namedMissing is the most missing sites that a caveat names.
const namedMissing = 5

var (
	caution = bold.Foreground(lipgloss.Yellow)
	alarm   = bold.Foreground(lipgloss.Red)
)

// A caveat is a way in which an answer is less than whole. Its mark is a word,
// so that it still shows without colour.
type caveat struct{ mark, detail string }

func caveatsOf(a *treelinev1.Answer, now time.Time) []caveat {
	var caveats []caveat
	add := func(mark, format string, args ...any) {
		caveats = append(caveats, caveat{mark, fmt.Sprintf(format, args...)})
	}
	c := a.GetCoverage()
	if age := now.Sub(a.GetTime().AsTime()); age > oldAge(a) {
		add("OLD", "this answer is from %v ago", age.Round(time.Second))
	}
	switch {
	case c.GetSites() == 0:
		add("EMPTY", "no site is covered%s", missingText(a))
	case c.GetSites() < c.GetExpected():
		add("PARTIAL", "%s%s", coverageText(c), missingText(a))
	}
	if c.GetWarming() > 0 {
		add("WARMING", "the window is not full yet at %s", counted(c.GetWarming(), "site"))
	}
	if c.GetSites() > 0 && !a.GetWithinTolerance() {
		add("WIDE", "the ranges hold, but are wider than the metric's tolerance")
	}
	if c.GetLatePackets() > 0 {
		add("LATE", "the window includes %s from an earlier tick", counted(c.GetLatePackets(), "packet"))
	}
	if c.GetDroppedPackets() > 0 {
		add("DROPPED", "at least %s of the window could not be counted", counted(c.GetDroppedPackets(), "packet"))
	}
	if c.GetSampled() > 0 {
		add("SAMPLED", "the counts of %s are estimates, scaled up from samples", counted(c.GetSampled(), "site"))
	}
	if c.GetOverlong() > 0 {
		add("OVERLONG", "flow records at %s span more than the window, and count whole in it", counted(c.GetOverlong(), "site"))
	}
	return caveats
}

func missingText(a *treelinev1.Answer) string {
	c := a.GetCoverage()
	named := c.GetMissing()[:min(len(c.GetMissing()), namedMissing)]
	if len(named) == 0 {
		return ""
	}
	text := "; missing "
	if listsStates(a) {
		text = "; missing, learning or without data: "
	}
	text += strings.Join(named, ", ")
	if more := int(c.GetExpected()) - int(c.GetSites()) - len(named); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func coverageText(c *treelinev1.Coverage) string {
	return humanCount(uint64(c.GetSites())) + " of " + counted(c.GetExpected(), "site")
}

// caveatLines explains each caveat on a line of its own.
func caveatLines(a *treelinev1.Answer, now time.Time) string {
	var text strings.Builder
	for _, c := range caveatsOf(a, now) {
		fmt.Fprintf(&text, "%s %s\n", caution.Render(c.mark+":"), c.detail)
	}
	return text.String()
}

// coverageMarks is an answer's coverage and its caveats in a few words:
// "11 of 12 sites PARTIAL WARMING".
func coverageMarks(a *treelinev1.Answer, now time.Time) string {
	words := []string{coverageText(a.GetCoverage())}
	for _, c := range caveatsOf(a, now) {
		words = append(words, caution.Render(c.mark))
	}
	return strings.Join(words, " ")
}

// counted writes "1 site" or "1,200 sites".
func counted[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanCount(uint64(n)) + " " + noun
}
