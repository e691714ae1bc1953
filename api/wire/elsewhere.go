package wire

import (
	"errors"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
)

// level returns the memory of the traffic that is counted elsewhere at a level.
func (e *edge) level(level int) *edge {
	if e.elsewhere[level-1] == nil {
		e.elsewhere[level-1] = &edge{}
	}
	return e.elsewhere[level-1]
}

// numbered is how many keys the edge and its levels have room for.
func (e *edge) numbered() int {
	keys := len(e.keys.names)
	for _, level := range e.elsewhere {
		if level != nil {
			keys += level.numbered()
		}
	}
	return keys
}

func encodeElsewhere(levels []aggregate.Level, last *edge) (encoded []*peerv1.Report) {
	for i := range levels {
		change := &levels[i]
		m := &peerv1.Report{Edge: uint32(change.Level), Withdrawn: change.Withdrawn}
		if change.Withdrawn {
			last.elsewhere[change.Level-1] = nil
		} else {
			encodeRanges(m, &change.Report, last.level(change.Level))
		}
		encoded = append(encoded, m)
	}
	return encoded
}

func (d *Decoder) elsewhere(encoded []*peerv1.Report, last *edge) (levels []aggregate.Level, err error) {
	for _, m := range encoded {
		if m.GetEdge() == 0 || int64(m.GetEdge()) > int64(len(last.elsewhere)) {
			return nil, errors.New("traffic that is counted elsewhere has a level that no name has")
		}
		change := aggregate.Level{Level: int(m.GetEdge()), Report: aggregate.Report{Withdrawn: m.GetWithdrawn()}}
		if change.Withdrawn {
			d.keys -= last.level(change.Level).numbered()
			last.elsewhere[change.Level-1] = nil
		} else if err := d.ranges(&change.Report, m, last.level(change.Level)); err != nil {
			return nil, err
		}
		levels = append(levels, change)
	}
	return levels, nil
}
