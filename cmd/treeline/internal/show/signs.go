package show

import (
	"fmt"
	"strconv"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// CongestionText gives a state after its label, what would help if it is no verdict, and the signs.
func CongestionText(label string, c *treelinev1.Congestion) string {
	var text Labelled
	state := StyledState(c.GetState())
	if c.GetSuffering() > 0 {
		state += ": " + Suffering(c.GetSuffering(), c.GetClients())
	}
	text.Line(label, "%s", state)
	if c.GetPort() != "" {
		text.Line("Port", "%s is the fullest", Printable(c.GetPort()))
	}
	for _, advice := range c.GetAdvice() {
		text.Line("Advice", "%s", Printable(advice))
	}
	return text.String() + signTable(c)
}

// Suffering writes "12 of 340 clients suffer".
func Suffering[N int | uint32](suffering, clients N) string {
	return Count(uint64(suffering)) + " of " + Counted(clients, "client") + " suffer"
}

// SufferingOf writes "12 of 340", for a column.
func SufferingOf(c *treelinev1.Congestion) string {
	if c.Clients == nil {
		return Absent
	}
	return Count(uint64(c.GetSuffering())) + " of " + Count(uint64(c.GetClients()))
}

// signTable lists the signs beside their baselines.
func signTable(c *treelinev1.Congestion) string {
	t := NewTable("SIGN", ">VALUE", ">BASELINE", ">TIMES", ">SAMPLES", ">SUFFERING", "RAISED")
	for _, sign := range c.GetSigns() {
		times, suffering, raised := Absent, Absent, "no"
		if sign.Multiple != nil {
			times = strconv.FormatFloat(sign.GetMultiple(), 'f', 1, 64)
		}
		if sign.Clients != nil {
			suffering = Count(uint64(sign.GetSuffering())) + " of " + Count(uint64(sign.GetClients()))
		}
		if sign.GetRaised() {
			raised = Alarm.Render("yes")
		}
		value, baseline := signFigure(sign, sign.Value), signFigure(sign, sign.Baseline)
		t.Add(sign.GetName(), value, baseline, times, Count(sign.GetSamples()), suffering, raised)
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
		if !sign.GetRaised() {
			continue
		}
		reason := sign.GetName() + " " + signFigure(sign, sign.Value)
		if sign.Baseline != nil {
			reason += fmt.Sprintf(" (baseline %s)", signFigure(sign, sign.Baseline))
		}
		reasons = append(reasons, reason)
	}
	return reasons
}
