package show

import (
	"fmt"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// SignTable lists a site's congestion signs beside their baselines.
func SignTable(c *treelinev1.Congestion) string {
	t := NewTable("SIGN", ">VALUE", ">BASELINE", ">SAMPLES", "RAISED")
	for _, sign := range c.GetSigns() {
		raised := "no"
		if sign.GetRaised() {
			raised = Alarm.Render("yes")
		}
		t.Add(sign.GetName(), signFigure(sign, sign.Value), signFigure(sign, sign.Baseline), Count(sign.GetSamples()), raised)
	}
	return t.String()
}

func signFigure(sign *treelinev1.Sign, figure *float64) string {
	if figure == nil {
		return Absent
	}
	return Unit(sign.GetUnit()).One(*figure)
}

// RaisedSigns gives the reasons for a state: "rtt 812 ms (baseline 41.0 ms)".
func RaisedSigns(c *treelinev1.Congestion) []string {
	var reasons []string
	for _, sign := range c.GetSigns() {
		if sign.GetRaised() {
			value, baseline := signFigure(sign, sign.Value), signFigure(sign, sign.Baseline)
			reasons = append(reasons, fmt.Sprintf("%s %s (baseline %s)", sign.GetName(), value, baseline))
		}
	}
	return reasons
}
