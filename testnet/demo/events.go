package demo

import "github.com/treeline-net/treeline/api/treelinev1"

// unshownEvents are what the default rules have derived since the last scene.
type unshownEvents struct {
	list       []*treelinev1.Event
	arePartial bool
	last       int64 // the latest tick
}

func (u *unshownEvents) add(tick *treelinev1.EventTick) {
	second := tick.GetTime().GetSeconds()
	skipped := u.last != 0 && second > u.last+1
	u.arePartial = u.arePartial || skipped || int(tick.GetCoverage().GetSites()) < len(towns)
	u.list = append(u.list, tick.GetEvents()...)
	u.last = second
}
