package show

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// OldAfter is the age from which an answer is marked as old. The slowest
// built-in metric has a tick every 5 s, which takes a few more to settle.
const OldAfter = 10 * time.Second

// OldAge is OldAfter, or more for a metric that is slower still.
func OldAge(a *treelinev1.Answer) time.Duration {
	return max(OldAfter, time.Duration(a.GetEveryS())*time.Second+OldAfter/2)
}

// mostNamed is the most sites that a caveat names.
const mostNamed = 5

// The styles of what needs care, and of what is wrong.
var (
	Caution = Bold.Foreground(lipgloss.Yellow)
	Alarm   = Bold.Foreground(lipgloss.Red)
)

// A Caveat is a way in which an answer is less than whole. Its mark is a word,
// so that it still shows without colour.
type Caveat struct{ Mark, Detail string }

// CaveatsOf lists the ways in which an answer is less than whole at now.
func CaveatsOf(a *treelinev1.Answer, now time.Time) []Caveat {
	var caveats []Caveat
	add := func(mark, format string, args ...any) {
		caveats = append(caveats, Caveat{mark, fmt.Sprintf(format, args...)})
	}
	c := a.GetCoverage()
	if age := now.Sub(a.GetTime().AsTime()); age > OldAge(a) {
		add("OLD", "this answer is from %v ago", age.Round(time.Second))
	}
	switch {
	case AllDormant(c), c.GetExpected() == 0 && c.GetUnjudged() > 0:
	case c.GetSites() == 0:
		add("EMPTY", "no site is covered%s", missingText(c))
	case c.GetSites() < c.GetExpected():
		add("PARTIAL", "%s%s", coverageText(c), missingText(c))
	}
	switch {
	case c.GetWarming() == 0:
	case c.GetDormant() > 0:
		sites := Counted(c.GetWarming(), "site")
		add("WARMING", "the window is not full yet, or rules may have missed the start of a context, at %s", sites)
	default:
		add("WARMING", "the window is not full yet at %s", Counted(c.GetWarming(), "site"))
	}
	if c.GetSites() > 0 && !a.GetWithinTolerance() {
		add("WIDE", "the ranges hold, but are wider than the metric's tolerance")
	}
	if c.GetLatePackets() > 0 {
		add("LATE", "the window includes %s from an earlier tick", Counted(c.GetLatePackets(), "packet"))
	}
	if a.Confidence == nil && c.GetDroppedPackets()+uint64(c.GetSampled()+c.GetOverlong()) > 0 {
		add("ESTIMATE", "an earlier release gave this answer, and did not allow for its samples, loss or long records")
	}
	return caveats
}

func missingText(c *treelinev1.Coverage) string {
	if len(c.GetMissing()) == 0 {
		return ""
	}
	return "; missing " + siteNames(c.GetMissing(), int(c.GetExpected())-int(c.GetSites()))
}

// siteNames names the first few of so many sites.
func siteNames(sites []string, count int) string {
	named := sites[:min(len(sites), mostNamed)]
	text := strings.Join(named, ", ")
	if more := count - len(named); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func coverageText(c *treelinev1.Coverage) string {
	if c.GetExpected() == 0 && c.GetUnjudged() > 0 {
		return "no site judged"
	}
	return Count(uint64(c.GetSites())) + " of " + Counted(c.GetExpected(), "site")
}

// CaveatLines explains each caveat, and each allowance, on a line of its own.
func CaveatLines(a *treelinev1.Answer, now time.Time) string {
	var text strings.Builder
	for _, c := range CaveatsOf(a, now) {
		fmt.Fprintf(&text, "%s %s\n", Caution.Render(c.Mark+":"), c.Detail)
	}
	if c := a.GetCoverage(); c.GetSites() < c.GetExpected() {
		fmt.Fprintf(&text, "\"treeline sites --metric %s\" says why a site is missing.\n", Printable(a.GetMetric()))
	}
	for _, c := range allowancesOf(a) {
		fmt.Fprintf(&text, "%s %s\n", Bold.Render(c.Mark+":"), c.Detail)
	}
	return text.String()
}

// AllDormant reports whether no site is covered because none is meant to be.
func AllDormant(c *treelinev1.Coverage) bool { return c.GetExpected() == 0 && c.GetDormant() > 0 }

// contextLines says what contexts have done to an answer, none of which is a fault.
func contextLines(a *treelinev1.Answer) string {
	var text strings.Builder
	c := a.GetCoverage()
	if c.GetDormant() > 0 && a.GetMetric() == builtin.Direction {
		fmt.Fprintf(&text, "%s traffic has no direction until some site serves a prefix; see \"treeline serves\"\n",
			Bold.Render("DORMANT:"))
	} else if c.GetDormant() > 0 {
		sites := Counted(c.GetDormant(), "site")
		fmt.Fprintf(&text, "%s the metric does not run at %s, outside its contexts\n", Bold.Render("DORMANT:"), sites)
	}
	text.WriteString(UnjudgedLines(c))
	for _, in := range c.GetContexts() {
		sites := Count(uint64(in.GetSites())) + " of " + Counted(c.GetSites(), "covered site")
		if in.GetSites() == c.GetSites() {
			sites = "every covered site, and so to this answer"
		}
		context := Printable(in.GetContext())
		fmt.Fprintf(&text, "%s the tolerance of %s applies to %s\n", Bold.Render("CONTEXT:"), context, sites)
	}
	return text.String()
}

// LackingLine names the sites that are missing, if there are any.
func LackingLine(c *treelinev1.Coverage) string {
	if c.GetSites() >= c.GetExpected() {
		return ""
	}
	return fmt.Sprintf("%s %s%s\n", Caution.Render("PARTIAL:"), coverageText(c), missingText(c))
}

// UnjudgedLines names the sites that have no verdict, if there are any.
func UnjudgedLines(c *treelinev1.Coverage) string {
	if c.GetUnjudged() == 0 {
		return ""
	}
	return fmt.Sprintf("%s no verdict at %s\n\"treeline sites --metric %s\" says what would help.\n",
		Caution.Render("UNJUDGED:"), siteNames(c.GetUnjudgedSites(), int(c.GetUnjudged())), builtin.CongestedSites)
}

// contextMarks is contextLines in a few words: "(3 dormant, 1 congested)".
func contextMarks(c *treelinev1.Coverage) []string {
	var counts []string
	if c.GetDormant() > 0 {
		counts = append(counts, Count(uint64(c.GetDormant()))+" dormant")
	}
	if c.GetUnjudged() > 0 {
		counts = append(counts, Count(uint64(c.GetUnjudged()))+" unjudged")
	}
	for _, in := range c.GetContexts() {
		counts = append(counts, Count(uint64(in.GetSites()))+" "+Printable(in.GetContext()))
	}
	if counts == nil {
		return nil
	}
	return []string{"(" + strings.Join(counts, ", ") + ")"}
}

// CoverageMarks is an answer's coverage, caveats and allowances in a few words:
// "11 of 12 sites PARTIAL SAMPLED (99.9% confidence)".
func CoverageMarks(a *treelinev1.Answer, now time.Time) string {
	words := append([]string{coverageText(a.GetCoverage())}, contextMarks(a.GetCoverage())...)
	for _, c := range CaveatsOf(a, now) {
		words = append(words, Caution.Render(c.Mark))
	}
	return strings.Join(append(words, allowanceMarks(a)...), " ")
}
