package show

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// Rate writes the mean rate of a total: "13.2 to 13.5 Mbit/s". It is empty if the pace has no rate.
func Rate(pace aggregate.Pace, lo, hi float64) string {
	if !pace.HasRate() {
		return ""
	}
	return Unit(pace.Unit).Span(pace.Rate(lo, hi))
}

// ValueRate is the Rate of one of an answer's values. It is empty too if the value is not known.
func ValueRate(a *treelinev1.Answer, v *treelinev1.Value) string {
	if v.GetRange() == nil {
		return ""
	}
	return Rate(api.Pace(a, v), v.GetRange().GetLo(), v.GetRange().GetHi())
}

// KeyRate is the Rate of one of an answer's keys.
func KeyRate(a *treelinev1.Answer, k *treelinev1.Key) string {
	return Rate(api.KeyPace(a), float64(k.GetLo()), float64(k.GetHi()))
}

// floorText writes an answer's floor, and its rate if that is bounded: "641 kB (85.4 kbit/s)".
func floorText(in Notation, a *treelinev1.Answer) string {
	floor, pace := float64(a.GetFloor()), api.KeyPace(a)
	text := in.KeyUnit(a).Bound(floor)
	if !pace.HasRate() || pace.Warming {
		return text
	}
	_, rate := pace.Rate(0, floor)
	return beside(text, Unit(pace.Unit).Bound(rate))
}

// beside puts a rate, if there is one, after its total.
func beside(total, rate string) string {
	if rate == "" {
		return total
	}
	return total + " (" + rate + ")"
}
