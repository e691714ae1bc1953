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
	case allDormant(c):
	case c.GetSites() == 0:
		add("EMPTY", "no site is covered%s", missingText(a))
	case c.GetSites() < c.GetExpected():
		add("PARTIAL", "%s%s", coverageText(c), missingText(a))
	}
	switch {
	case c.GetWarming() == 0:
	case c.GetDormant() > 0:
		add("WARMING", "the window is not full yet, or rules may have missed the start of a context, at %s", counted(c.GetWarming(), "site"))
	default:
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
	if c := a.GetCoverage(); c.GetSites() < c.GetExpected() && !listsStates(a) {
		fmt.Fprintf(&text, "\"treeline sites --metric %s\" says why a site is missing.\n", printable(a.GetMetric()))
	}
	return text.String()
}

// allDormant reports whether no site is covered because none is meant to be.
func allDormant(c *treelinev1.Coverage) bool { return c.GetExpected() == 0 && c.GetDormant() > 0 }

// contextLines says what contexts have done to an answer, none of which is a fault.
func contextLines(c *treelinev1.Coverage) string {
	var text strings.Builder
	if c.GetDormant() > 0 {
		fmt.Fprintf(&text, "%s the metric does not run at %s, outside its contexts\n", bold.Render("DORMANT:"), counted(c.GetDormant(), "site"))
	}
	for _, in := range c.GetContexts() {
		sites := humanCount(uint64(in.GetSites())) + " of " + counted(c.GetSites(), "covered site")
		if in.GetSites() == c.GetSites() {
			sites = "every covered site, and so to this answer"
		}
		fmt.Fprintf(&text, "%s the tolerance of %s applies to %s\n", bold.Render("CONTEXT:"), printable(in.GetContext()), sites)
	}
	return text.String()
}

// contextMarks is contextLines in a few words: "(3 dormant, 1 congested)".
func contextMarks(c *treelinev1.Coverage) []string {
	var counts []string
	if c.GetDormant() > 0 {
		counts = append(counts, humanCount(uint64(c.GetDormant()))+" dormant")
	}
	for _, in := range c.GetContexts() {
		counts = append(counts, humanCount(uint64(in.GetSites()))+" "+printable(in.GetContext()))
	}
	if counts == nil {
		return nil
	}
	return []string{"(" + strings.Join(counts, ", ") + ")"}
}

// coverageMarks is an answer's coverage and its caveats in a few words:
// "11 of 12 sites PARTIAL WARMING".
func coverageMarks(a *treelinev1.Answer, now time.Time) string {
	words := append([]string{coverageText(a.GetCoverage())}, contextMarks(a.GetCoverage())...)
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
