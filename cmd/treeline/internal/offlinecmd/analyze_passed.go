package offlinecmd

import (
	"fmt"
	"math"
	"net/netip"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/precision"
)

// spanText writes a range so that the text holds all of it.
func spanText(unit show.Unit, r precision.Range) string {
	if r.Hi == precision.Unbounded {
		return unit.Span(float64(r.Lo), math.Inf(1))
	}
	return unit.Span(float64(r.Lo), float64(r.Hi))
}

// passedText describes the traffic that passed. It is empty if the records tell of just that.
func passedText(r *offline.ExportReport) string {
	p := &r.Passed
	if p.Confidence == 1 && p.Unbounded == "" || !r.HasBytes() || r.Exports.Datagrams == 0 {
		return ""
	}
	text := spanText(show.InBytes, p.Bytes)
	if r.HasPackets() {
		text = fmt.Sprintf("%s, in %s packets", text, spanText(show.Unit(aggregate.Count), p.Packets))
	}
	if p.Confidence < 1 {
		text += fmt.Sprintf(", with %g%% confidence", 100*p.Confidence)
	}
	return text
}

// floorText bounds the addresses that a list of what passed leaves out.
func floorText(top offline.Top) string {
	if top.Floor == precision.Unbounded {
		return "Any other may have had more."
	}
	return fmt.Sprintf("Any other had %s.", spanText(show.InBytes, precision.Range{Hi: top.Floor}))
}

// passedTable is talkerTable with the range of what passed beside each count.
func passedTable(heading string, counted, passed offline.Top, total uint64) string {
	t := show.NewTable(heading, ">BYTES", ">SHARE", ">PASSED")
	for i, talker := range counted.Talkers {
		share := show.Percent(float64(talker.Bytes.Hi) / float64(total))
		t.Add(talker.Addr.String(), show.Bytes(talker.Bytes.Hi), share, spanText(show.InBytes, passed.Talkers[i].Bytes))
	}
	return fmt.Sprintf("%s%s\n", t, floorText(passed))
}

type passedJSON struct {
	Confidence  float64         `json:"confidence"`
	Unbounded   *string         `json:"unbounded"`
	Bytes       *rangeJSON      `json:"bytes"`
	Packets     *rangeJSON      `json:"packets"`
	TopSrc      []passedKeyJSON `json:"top_src"`
	TopDst      []passedKeyJSON `json:"top_dst"`
	TopSrcFloor *uint64         `json:"top_src_floor"`
	TopDstFloor *uint64         `json:"top_dst_floor"`
}

type rangeJSON struct {
	Lo uint64  `json:"lo"`
	Hi *uint64 `json:"hi"`
}

type passedKeyJSON struct {
	Key netip.Addr `json:"key"`
	rangeJSON
}

func newPassedJSON(r *offline.ExportReport) passedJSON {
	p := &r.Passed
	return passedJSON{
		Confidence: p.Confidence, Unbounded: show.OrNull(p.Unbounded, p.Unbounded != ""),
		Bytes:   show.OrNull(newRangeJSON(p.Bytes), r.HasBytes()),
		Packets: show.OrNull(newRangeJSON(p.Packets), r.HasPackets()),
		TopSrc:  newPassedKeysJSON(p.TopSrc), TopDst: newPassedKeysJSON(p.TopDst),
		TopSrcFloor: boundJSON(p.TopSrc.Floor), TopDstFloor: boundJSON(p.TopDst.Floor),
	}
}

func boundJSON(hi uint64) *uint64 { return show.OrNull(hi, hi != precision.Unbounded) }

func newRangeJSON(r precision.Range) rangeJSON { return rangeJSON{r.Lo, boundJSON(r.Hi)} }

func newPassedKeysJSON(top offline.Top) []passedKeyJSON {
	keys := make([]passedKeyJSON, len(top.Talkers))
	for i, t := range top.Talkers {
		keys[i] = passedKeyJSON{t.Addr, newRangeJSON(t.Bytes)}
	}
	return keys
}
