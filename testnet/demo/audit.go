package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// An auditor holds the root's answers to what the generators really wrote.
type auditor struct {
	generators map[string]*traffic.Generator // by site
	Audit
}

func (a *auditor) check(answer *treelinev1.Answer) *Checked {
	checked := &Checked{Answer: answer}
	if answer.GetCoverage().GetSites() == 0 || strings.HasPrefix(answer.GetMetric(), "congested_") {
		return checked // no range, or a judgement that has no exact value
	}
	totals := a.totals(answer)
	if totals == nil {
		a.Unchecked++
		return checked
	}
	compare := func(name string, lo, hi, exact float64) Comparison {
		return a.count(Comparison{answer.GetMetric(), answer.GetTime().AsTime(), name, lo, hi, exact})
	}

	exact := exactValues(answer.GetMetric(), totals)
	for _, v := range answer.GetValues() {
		if value, ok := exact[v.GetName()]; ok && v.GetRange() != nil {
			comparison := compare(v.GetName(), v.GetRange().GetLo(), v.GetRange().GetHi(), value)
			checked.Comparisons = append(checked.Comparisons, comparison)
		}
	}
	if answer.GetMetric() != "top_dst" {
		return checked
	}
	keys := make(map[string]uint64, len(totals.ByDestination))
	for address, bytes := range totals.ByDestination {
		keys[address.String()] = bytes
	}
	for _, k := range answer.GetTop() {
		comparison := compare(k.GetKey(), float64(k.GetLo()), float64(k.GetHi()), float64(keys[k.GetKey()]))
		checked.Comparisons = append(checked.Comparisons, comparison)
		delete(keys, k.GetKey())
	}
	var largest uint64
	for _, bytes := range keys {
		largest = max(largest, bytes)
	}
	compare("floor", 0, float64(answer.GetFloor()), float64(largest))
	return checked
}

func (a *auditor) count(c Comparison) Comparison {
	a.Checked++
	if !c.Holds() {
		a.Outside++
		if len(a.Violations) < MaxViolations {
			a.Violations = append(a.Violations, c)
		}
	}
	return c
}

// verdict is an error if any exact value was outside its range.
func (a *auditor) verdict() error {
	if a.Outside == 0 {
		return nil
	}
	first := a.Violations[0]
	return fmt.Errorf("%d of %d exact values were outside their ranges, which is a bug in Treeline; "+
		"the first was %s %s at %s: %g, not %g to %g",
		a.Outside, a.Checked, first.Metric, first.Name, first.Time.Format(time.RFC3339), first.Exact, first.Lo, first.Hi)
}

// totals are over the answer's window and covered sites, or nil if unknown.
func (a *auditor) totals(answer *treelinev1.Answer) *traffic.Totals {
	var covered []*traffic.Generator
	for site, generator := range a.generators {
		if !slices.Contains(answer.GetCoverage().GetMissing(), site) {
			covered = append(covered, generator)
		}
	}
	// A host that has yet to hear of a site does not name it as missing.
	if len(covered) > int(answer.GetCoverage().GetSites()) {
		return nil
	}
	end := answer.GetTime().AsTime()
	totals, _ := traffic.Sum(end.Add(-time.Duration(answer.GetWindowS())*time.Second), end, covered...) // nil if forgotten
	return totals
}

// exactValues leaves out the mean RTT, which each site may trim to within 1%.
func exactValues(metric string, t *traffic.Totals) map[string]float64 {
	ratio := func(partName string, part uint64, wholeName string, whole uint64) map[string]float64 {
		return map[string]float64{
			partName:  float64(part),
			wholeName: float64(whole),
			"ratio":   float64(part) / float64(max(whole, 1)),
		}
	}
	switch metric {
	case "retransmits":
		return ratio("resent", t.Resent, "sent", t.Sent)
	case "fin_no_ack":
		return ratio("unanswered", t.Unanswered, "ended", t.Ended)
	case "rtt":
		values := map[string]float64{"samples": float64(len(t.RTTs))}
		slices.Sort(t.RTTs)
		for name, percent := range map[string]int{"p50_ms": 50, "p95_ms": 95, "p99_ms": 99} {
			if atOrUnder := (len(t.RTTs)*percent + 99) / 100; atOrUnder > 0 {
				values[name] = float64(t.RTTs[atOrUnder-1]) / float64(time.Millisecond)
			}
		}
		return values
	}
	return map[string]float64{"bytes": float64(t.Bytes), "packets": float64(t.Packets), "sessions": float64(t.Sessions)}
}
