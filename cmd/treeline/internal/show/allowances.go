package show

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/units"
)

const lagMark = "LAG"

// allowancesOf says what an answer's ranges allow for besides their budget, the largest first,
// and how far it lags. None makes it less than whole.
func allowancesOf(a *treelinev1.Answer) []Caveat {
	var all []Caveat
	c, causes := a.GetCoverage(), a.GetWideBy()
	if len(a.GetOverlapping()) > 0 && !slices.Contains(causes, string(aggregate.ByOverlap)) {
		causes = append(slices.Clip(causes), string(aggregate.ByOverlap))
	}
	for _, cause := range causes {
		switch aggregate.Cause(cause) {
		case aggregate.BySampling:
			all = append(all, Caveat{"SAMPLED", "the ranges allow for sampling at " + Counted(c.GetSampled(), "site")})
		case aggregate.ByLoss:
			all = append(all, Caveat{"LOSS", "the ranges allow for traffic that was lost before it was counted"})
		case aggregate.ByOverlap:
			all = append(all, OverlapCaveat(a.GetOverlapping()))
		}
	}
	if c.GetLagS() > 0 {
		all = append(all, LagCaveat(c.GetLagS()))
	}
	return all
}

// LagCaveat tells of exporters that lag by so many seconds.
func LagCaveat(seconds uint32) Caveat {
	return Caveat{lagMark, fmt.Sprintf("exporters report traffic up to %d s after it passed", seconds)}
}

// OverlapCaveat names the sites that share traffic, if any are known.
func OverlapCaveat(sites []string) Caveat { return Caveat{"OVERLAP", overlapText(sites)} }

func overlapText(sites []string) string {
	if len(sites) == 0 {
		return "the ranges allow for traffic that other sites or exporters may count too"
	}
	return siteNames(sites, len(sites)) + ` see the same flows; "treeline serves" narrows the ranges`
}

// confidenceText is empty unless the ranges hold only with some confidence.
func confidenceText(a *treelinev1.Answer) string {
	if a.Confidence == nil || a.GetConfidence() == 1 {
		return ""
	}
	return units.FormatPercent(a.GetConfidence()) + " confidence"
}

// allowanceMarks is the allowances in a few words: "SAMPLED", "(99.9% confidence, 60 s lag)".
func allowanceMarks(a *treelinev1.Answer) (words []string) {
	var figures []string
	if confidence := confidenceText(a); confidence != "" {
		figures = append(figures, confidence)
	}
	for _, c := range allowancesOf(a) {
		if c.Mark == lagMark {
			figures = append(figures, fmt.Sprintf("%d s lag", a.GetCoverage().GetLagS()))
		} else {
			words = append(words, Bold.Render(c.Mark))
		}
	}
	if figures != nil {
		words = append(words, "("+strings.Join(figures, ", ")+")")
	}
	return words
}
