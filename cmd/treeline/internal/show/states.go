package show

import (
	"fmt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// listsStates reports whether an answer's keys are sites or areas, with their congestion states.
func listsStates(a *treelinev1.Answer) bool { return keyUnit(a) == inStates }

// SeverityState names the state that a key of congested_sites or congested_areas stands for.
func SeverityState(severity uint64) string {
	return [...]string{"normal", "warning", "congested"}[min(severity, 2)]
}

// StyledState is the name of a congestion state in its colour.
func StyledState(state string) string { return StateStyle(state).Render(state) }

// StateTable lists an answer's raised sites or areas, and speaks for the rest.
func StateTable(a *treelinev1.Answer) string {
	t := NewTable("SITE", "AREA", "STATE")
	for _, k := range a.GetTop() {
		site, area := aggregate.SplitAreaKey(k.GetKey())
		t.Add(string(site), area, StyledState(SeverityState(k.GetHi())))
	}
	return t.WithoutBlanks().String() + OtherStates(a) + "\n"
}

// statesText adds where to look next.
func statesText(a *treelinev1.Answer) string {
	if len(a.GetTop()) == 0 {
		return OtherStates(a) + "\n"
	}
	site, _ := aggregate.SplitAreaKey(a.GetTop()[0].GetKey())
	hint := Faint.Render(fmt.Sprintf(`"treeline why %s" gives the reasons, and who suffers.`, site))
	return StateTable(a) + hint + "\n"
}

// OtherStates speaks for what the covered sites have, and the answer does not list.
func OtherStates(a *treelinev1.Answer) string {
	worst := StyledState(SeverityState(a.GetFloor()))
	if a.GetMetric() == builtin.CongestedAreas {
		switch {
		case a.GetFloor() > 0:
			return "more areas not listed, at worst " + worst
		case len(a.GetTop()) > 0:
			return "no other area is raised"
		}
		return "no area is raised"
	}
	rest := Counted(max(int(a.GetCoverage().GetSites())-len(a.GetTop()), 0), "site")
	if a.GetFloor() > 0 {
		return fmt.Sprintf("%s not listed, at worst %s", rest, worst)
	}
	return rest + " " + worst
}
