package api

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// A watch of events gets a new stream when its credential is renewed. The new stream
// may repeat ticks that the old one gave, and knows nothing of those that fell between
// the two. So the client keeps a cursor for each file of rules, by the file's name.
type cursors map[string]*cursor

// A cursor is how far a watch has come in one file of rules.
type cursor struct {
	seen      int64                  // the last tick
	reopened  bool                   // no live tick has come since the stream was opened
	lostAfter *timestamppb.Timestamp // the start of a gap that lasts, which a new stream does not know
}

// reopen notes that a new stream begins.
func (c cursors) reopen() {
	for _, file := range c {
		file.reopened = true
	}
}

// advance reports whether a tick has been yielded before. Otherwise it moves the cursor
// on, and adds to the tick's gap any ticks that fell between two streams.
func (c cursors) advance(tick *treelinev1.EventTick) (isRepeat bool) {
	file, at := c[tick.GetRules()], tick.GetTime().GetSeconds()
	if file == nil {
		c[tick.GetRules()] = &cursor{seen: at, lostAfter: openSince(tick.GetGap())}
		return false
	}
	if file.reopened && at <= file.seen {
		return true
	}
	if tick.GetRecent() {
		file.seen = at
		return false
	}
	if file.reopened && file.lostAfter == nil && at > file.seen+1 {
		file.lostAfter = &timestamppb.Timestamp{Seconds: file.seen}
	}
	if file.lostAfter != nil && file.reopened && tick.Gap == nil {
		tick.Gap = &treelinev1.Gap{
			After:   file.lostAfter,
			Through: &timestamppb.Timestamp{Seconds: at - 1},
			Cause:   "the watch was opened anew, with a new credential",
		}
	}
	if file.lostAfter != nil && file.lostAfter.GetSeconds() < tick.GetGap().GetAfter().GetSeconds() {
		tick.Gap.After = file.lostAfter
	}
	*file = cursor{seen: at, lostAfter: openSince(tick.GetGap())}
	return false
}

// openSince is the start of a gap that has not ended, or nil.
func openSince(gap *treelinev1.Gap) *timestamppb.Timestamp {
	if gap.GetThrough() != nil {
		return nil
	}
	return gap.GetAfter()
}
