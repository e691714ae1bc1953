package show

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// StepFigures is what the summary of a step adds to the line of its answer: the extremes of the
// first value, the heaviest keys or the worst states, and the least coverage.
func StepFigures(s *treelinev1.Summary, a *treelinev1.Answer) (parts []string) {
	add := func(label string, e *treelinev1.Extreme) {
		text := fmt.Sprintf("%s %s at %s", Bold.Render(label), extremeText(e, a), clockOf(e))
		parts = append(parts, beside(text, extremeCoverage(e)))
	}
	if first := a.GetValues(); len(first) > 0 && !listsStates(a) {
		if e := extremeOf(s.GetLowest(), first[0].GetName()); e != nil {
			add("lowest", e)
		}
		if e := extremeOf(s.GetHighest(), first[0].GetName()); e != nil {
			add("highest", e)
		}
	}
	for _, e := range s.GetKeys() {
		if listsStates(a) {
			add("worst "+e.GetKey(), e)
		} else if e.GetName() == KeyValue(a) {
			add("peak "+e.GetKey(), e)
		}
	}
	if least := s.GetLeastCovered(); least != nil {
		parts = append(parts, Caution.Render("only "+sitesText(least))+" at "+clockOf(least))
	}
	return parts
}

// Summary writes all the extremes of a period, given any answer of their spec.
func Summary(s *treelinev1.Summary, like *treelinev1.Answer) string {
	t := NewTable("EXTREME", "OF", "RANGE", "AT", "COVERAGE")
	add := func(label, of string, e *treelinev1.Extreme) {
		t.Add(label, of, extremeText(e, like), Time(e.GetTime()), extremeCoverage(e))
	}
	for _, highest := range s.GetHighest() {
		if lowest := extremeOf(s.GetLowest(), highest.GetName()); lowest != nil && highest.GetUnit() != string(inStates) {
			add("lowest", lowest.GetName(), lowest)
			add("highest", highest.GetName(), highest)
		}
	}
	for _, e := range s.GetKeys() {
		switch {
		case e.GetUnit() == string(inStates):
			add("worst", e.GetKey(), e)
		case s.Floor != nil:
			add("peak", e.GetKey(), e)
		default:
			add("peak", e.GetName()+" of "+e.GetKey(), e)
		}
	}
	if least := s.GetLeastCovered(); least != nil {
		t.Add("least", "coverage", "", Time(least.GetTime()), sitesText(least))
	}
	first, last := Time(s.GetFirst()), Time(s.GetLast())
	text := fmt.Sprintf("Of %s from %s to %s:\n", Counted(s.GetTicks(), "tick"), first, last)
	if len(s.GetKeys()) > 0 || s.GetLeastCovered() != nil || len(s.GetHighest()) > 0 && !listsStates(like) {
		text += t.WithoutBlanks().String()
	}
	return text + otherKeysText(s, like)
}

func otherKeysText(s *treelinev1.Summary, like *treelinev1.Answer) string {
	switch {
	case s.Floor == nil || len(s.GetHighest()) == 0:
		return ""
	case s.GetHighest()[0].GetUnit() != string(inStates):
		most := Unit(s.GetHighest()[0].GetUnit()).Bound(float64(s.GetFloor()))
		return Faint.Render("No other key ever had more than "+most+".") + "\n"
	case len(s.GetKeys()) == 0 && listsStates(like) && s.GetFloor() == 0:
		return "All that were covered were " + StyledState("normal") + ".\n"
	}
	return "All others that were covered were at worst " + StyledState(SeverityState(s.GetFloor())) + ".\n"
}

func extremeOf(extremes []*treelinev1.Extreme, name string) *treelinev1.Extreme {
	if i := slices.IndexFunc(extremes, func(e *treelinev1.Extreme) bool { return e.GetName() == name }); i >= 0 {
		return extremes[i]
	}
	return nil
}

func extremeText(e *treelinev1.Extreme, like *treelinev1.Answer) string {
	r := e.GetRange()
	if e.GetUnit() == string(aggregate.Severity) {
		return StyledState(SeverityState(uint64(r.GetHi())))
	}
	total := valueText(&treelinev1.Value{Name: e.GetName(), Unit: e.GetUnit(), Range: r})
	return beside(total, Rate(api.ExtremePace(like, e), r.GetLo(), r.GetHi()))
}

// extremeCoverage is empty if the extreme is of all sites, and of their whole windows.
func extremeCoverage(e *treelinev1.Extreme) string {
	var marks []string
	if e.GetSites() < e.GetExpected() {
		marks = append(marks, sitesText(e))
	}
	if e.GetWarming() > 0 {
		marks = append(marks, "warming")
	}
	return strings.Join(marks, ", ")
}

func sitesText(e *treelinev1.Extreme) string {
	return fmt.Sprintf("%d of %s", e.GetSites(), Counted(e.GetExpected(), "site"))
}

// clockOf leaves out the year, since it stands beside a whole time.
func clockOf(e *treelinev1.Extreme) string { return e.GetTime().AsTime().Format("01-02T15:04:05Z") }
