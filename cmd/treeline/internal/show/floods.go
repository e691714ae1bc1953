package show

import (
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flood"
)

// shownRises is the most rises that are written beside floods, or on one line.
const shownRises = 5

// ListsFloods reports whether an answer is of the built-in metric of floods, and not of an operator's of that name.
func ListsFloods(a *treelinev1.Answer) bool {
	return a.GetMetric() == builtin.Floods && KeyValue(a) == builtin.Rise
}

// Floods writes such an answer as the cluster's settings judge it, and then where its parts have those floods.
func Floods(a *treelinev1.Answer, settings *flood.Settings, now time.Time) string {
	text := heading(a, now)
	if a.GetCoverage().GetSites() == 0 {
		return text
	}
	rises := flood.Rises(api.DecodeAnswer(a), settings)
	floods := slices.DeleteFunc(slices.Clone(rises), func(f flood.Flood) bool { return !f.Sure })
	lesser := slices.DeleteFunc(rises, func(f flood.Flood) bool { return f.Sure })
	if len(floods) == 0 {
		text += "\nNo flood.\n"
	} else {
		text += "\n" + riseTable("FLOOD AT", floods) + Faint.Render("Rates are above each target's usual ones.") + "\n"
	}
	if len(lesser) > 0 {
		text += "\nRisen by too little for a flood: " + strings.Join(riseFigures(lesser), ", ") + ".\n"
	}
	if len(floods) > 0 && len(a.GetParts()) > 0 {
		text += "\n" + entryTable(a.GetParts(), floods, settings)
	}
	return text
}

// risesText writes an answer where the settings are not at hand.
func risesText(a *treelinev1.Answer) string {
	rises := flood.Rises(api.DecodeAnswer(a), nil)
	if len(rises) == 0 {
		return "No target has risen.\n"
	}
	return riseTable("RISE AT", rises)
}

func riseTable(title string, rises []flood.Flood) string {
	t := NewTable(title, "DIRECTION", ">PACKETS", ">BITS", ">SYNS")
	for _, f := range rises {
		t.Add(append([]string{f.Name(), directionText(f.Direction)}, rateTexts(f)...)...)
	}
	return t.WithoutBlanks().String()
}

func entryTable(parts []*treelinev1.Answer, floods []flood.Flood, settings *flood.Settings) string {
	t := NewTable("FLOOD AT", "SEEN IN", ">PACKETS", ">BITS", ">SYNS")
	for _, f := range floods {
		for _, part := range parts {
			if share, has := flood.At(api.DecodeAnswer(part), f.Target, settings); has {
				t.Add(append([]string{f.Name(), part.GetZone()}, rateTexts(share)...)...)
			}
		}
	}
	return t.WithoutBlanks().String()
}

func rateTexts(f flood.Flood) []string {
	packets, bytes, syns := f.Rates[floodkey.Packets], f.Rates[floodkey.Bytes], f.Rates[floodkey.SYNs]
	texts := []string{inPacketRate.Span(packets.Lo, packets.Hi), inBitRate.Span(8*bytes.Lo, 8*bytes.Hi), ""}
	if syns.Estimate > 0 {
		texts[2] = inPacketRate.Span(syns.Lo, syns.Hi)
	}
	return texts
}

func directionText(d flowkey.Direction) string {
	return map[flowkey.Direction]string{
		flowkey.In: "on a customer", flowkey.Out: "by a customer",
		flowkey.Internal: "between customers", flowkey.Transit: "in transit",
	}[d]
}

// riseFigures names the strongest rises, and counts the rest.
func riseFigures(rises []flood.Flood) (figures []string) {
	for _, f := range rises[:min(len(rises), shownRises)] {
		figures = append(figures, Bold.Render(f.Name())+" up "+rateTexts(f)[0])
	}
	if rest := len(rises) - shownRises; rest > 0 {
		figures = append(figures, "and "+Count(uint64(rest))+" more")
	}
	return figures
}

func floodFigures(a *treelinev1.Answer) []string {
	if rises := flood.Rises(api.DecodeAnswer(a), nil); len(rises) > 0 {
		return riseFigures(rises)
	}
	return []string{"no target has risen"}
}
