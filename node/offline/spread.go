package offline

import (
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// longestSpread bounds the minutes that one record can add to a report.
const longestSpread = 24 * time.Hour

// A spread is the traffic of flow records in the clock minutes that they span, by each one's start.
type spread map[int64]flow.Counts

// add takes a record's traffic as even over its span.
func (s spread) add(r *flow.Record) {
	span := max(int64(min(r.Duration, longestSpread)), 1)
	start := max(r.End()-int64(min(r.Duration, longestSpread)), 0)
	for at := start - start%minute; at < start+span; at += minute {
		sum := s[at]
		for _, counts := range [...]flow.Counts{r.Up, r.Down} {
			part := counts.Between(at-start, at+minute-start, span)
			sum.Bytes += part.Bytes
			sum.Packets += part.Packets
		}
		if sum != (flow.Counts{}) {
			s[at] = sum
		}
	}
}

// rows gives the minutes in order. They have only their traffic.
func (s spread) rows() (minutes []Minute) {
	for _, start := range slices.Sorted(maps.Keys(s)) {
		minutes = append(minutes, Minute{Start: start, Traffic: s[start]})
	}
	return minutes
}
