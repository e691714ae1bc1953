package serves

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// Lead is how long after its date a change takes effect.
const Lead = 10 * time.Second

// A date is when a claim was written, in Unix microseconds. It tells a site's claims apart.
type date uint64

func (d date) time() time.Time { return time.UnixMicro(int64(d)) }

// from is the first second in which a claim holds.
func (d date) from() aggregate.Tick { return aggregate.Tick(d.time().Add(Lead + time.Second).Unix()) }

// effective picks, of the dates of a site's claims from the latest back, those that take effect.
// A claim that is soon replaced never does, since gossip may pass it over. Soon is half of the
// Lead, so a node has that long either to hear of the claim or to hear that it is replaced.
func effective(written []uint64) (dates []date) {
	for i, d := range written {
		if i == 0 || date(written[i-1]).time().Sub(date(d).time()) >= Lead/2 {
			dates = append(dates, date(d))
		}
	}
	return dates
}

// A Schedule gives the Table of each second from a little before it was made. It is never changed.
type Schedule struct{ steps []step }

type step struct {
	from  aggregate.Tick
	table *Table
}

// Always is the schedule of claims that never change, as in a replay.
func Always(claims []Claim) *Schedule { return &Schedule{[]step{{table: NewTable(claims)}}} }

// At returns the table of the second that begins at tick.
func (s *Schedule) At(tick aggregate.Tick) *Table {
	for _, step := range slices.Backward(s.steps) {
		if step.from <= tick {
			return step.table
		}
	}
	return s.steps[0].table
}

// find returns a whole table that has the stamp, or nil.
func (s *Schedule) find(stamp uint64) *Table {
	for _, step := range s.steps {
		if step.table.Stamp == stamp && !step.table.Lacking {
			return step.table
		}
	}
	return nil
}
