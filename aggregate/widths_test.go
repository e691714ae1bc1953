package aggregate

import (
	"testing"

	"github.com/treeline-net/treeline/precision"
)

func TestOnlyAChildsLastReportIsAskedToAmend(t *testing.T) {
	tooWide := func(reported Tick) part {
		return part{slot: &slot{at: 10, done: reported}, value: precision.Range{Hi: 1000}, width: outOfFocus, fair: EvenWidth}
	}
	parts := []part{tooWide(10), tooWide(11)}
	adopt(parts, true)
	if level, ahead := parts[0], parts[1]; !level.owes || ahead.owes || ahead.width != EvenWidth {
		t.Errorf("the child at the tick owes: %t; the one past it: %t, with a width of %d", level.owes, ahead.owes, ahead.width)
	}
}
