package api

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// seams joins the streams of one watch of events, which is opened anew when its
// credential is renewed. It has an entry for each file of rules.
type seams map[string]*seam

type seam struct {
	seen      int64                  // the last tick
	cut       bool                   // no live tick has come since the stream was opened
	lostAfter *timestamppb.Timestamp // the start of a gap that lasts, which a new stream does not know
}

func (s seams) cut() {
	for _, file := range s {
		file.cut = true
	}
}

// join reports whether a tick has been yielded before. Otherwise it puts the ticks
// that fell between two streams into its gap.
func (s seams) join(tick *treelinev1.EventTick) (repeats bool) {
	file, at := s[tick.GetRules()], tick.GetTime().GetSeconds()
	if file == nil {
		s[tick.GetRules()] = &seam{seen: at, lostAfter: openSince(tick.GetGap())}
		return false
	}
	if file.cut && at <= file.seen {
		return true
	}
	if tick.GetRecent() {
		file.seen = at
		return false
	}
	if file.cut && file.lostAfter == nil && at > file.seen+1 {
		file.lostAfter = &timestamppb.Timestamp{Seconds: file.seen}
	}
	if file.lostAfter != nil && file.cut && tick.Gap == nil {
		tick.Gap = &treelinev1.Gap{After: file.lostAfter, Through: &timestamppb.Timestamp{Seconds: at - 1}, Cause: "the watch was opened anew, with a new credential"}
	}
	if file.lostAfter != nil && file.lostAfter.GetSeconds() < tick.GetGap().GetAfter().GetSeconds() {
		tick.Gap.After = file.lostAfter
	}
	*file = seam{seen: at, lostAfter: openSince(tick.GetGap())}
	return false
}

func openSince(gap *treelinev1.Gap) *timestamppb.Timestamp {
	if gap.GetThrough() != nil {
		return nil
	}
	return gap.GetAfter()
}
