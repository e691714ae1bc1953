package offline

import (
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
)

// exportVerdicts gives each minute of flow exports the status that a node would have had at its end.
type exportVerdicts struct {
	site    *site.Site
	decoder *netflow.Decoder
	// judging is set once a capacity is known. Until then no record need be played, which saves most of the work.
	judging  bool
	byMinute map[int64]congestion.Status // by its start
}

func newExportVerdicts(s *site.Site, decoder *netflow.Decoder, judging site.Judging) exportVerdicts {
	stated := judging.Capacity != congestion.Capacity{} || judging.CapacityOf != nil
	return exportVerdicts{site: s, decoder: decoder, judging: stated, byMinute: map[int64]congestion.Status{}}
}

// add leaves out a record whose traffic is not known, as a node does.
func (v *exportVerdicts) add(r *flow.Record, unknown bool) {
	if v.judging && !unknown {
		v.site.AddRecord(r)
	}
}

// tick follows each of the site's.
func (v *exportVerdicts) tick(end int64) {
	if v.judging && end%minute == 0 {
		v.byMinute[end-minute] = v.site.Congestion()
	}
	links := v.decoder.Links(end)
	v.judging = v.judging || len(links) > 0
	v.site.SetLinks(links)
}

// fill gives the minutes their status, once the captures have stopped in the second before end.
func (v *exportVerdicts) fill(minutes []Minute, end int64) {
	last := end - second
	if v.judging {
		v.byMinute[last-last%minute] = v.site.Congestion()
	}
	for i := range minutes {
		m := &minutes[i]
		status, judged := v.byMinute[m.Start]
		switch {
		case judged:
			m.Status = status
		case v.judging: // its traffic was exported before any could be judged
			m.State = congestion.Learning
		default:
			m.State, m.Advice = congestion.Unjudged, []congestion.Advice{congestion.StateCapacity, congestion.CapturePackets}
		}
	}
}
