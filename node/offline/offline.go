// Package offline computes what the analyze, sessions and rules commands print. It plays
// captures through a site.Site as fast as they can be read, in the captures' own time.
//
// It owns the reports. It reads the files that it is given, and touches no socket or store.
package offline

import (
	"fmt"

	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/meter"
)

// Options are common to all the reports.
type Options struct {
	KeepDuplicates bool
	MaxFlows       int // 0 is flow.DefaultLimit
	Judging        site.Judging
	// Progress, if set, is called now and then with the bytes read and the
	// size of the files, which is 0 if it cannot be known. The calls may come from
	// another goroutine, but never beside another callback's, and none comes after the return.
	Progress func(read, size int64)
	// Keep, if set, gives Analyze and Exports a keeper for the flows. If they read the
	// captures again they call it again, and only the last keeper counts.
	Keep func() site.Keeper
}

// An Input describes what was read.
type Input struct {
	meter.Stats
	First, Last int64 // the earliest and latest frames' times, if there were Frames
	Warnings    []string
}

// warnings names whatever makes the results less than the whole truth.
func warnings(stats meter.Stats, stream *capture.Stream) []string {
	lines := []string{}
	warn := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, err := range stream.CutShort() {
		warn("%v; the results cover the frames before the cut", err)
	}
	flaws := stream.Flaws()
	if flaws.Drops.Frames > 0 {
		warn("frames that the capture says it dropped: %d; they are in no count; see treeline doctor", flaws.Drops.Frames)
	}
	if flaws.Undated > 0 {
		warn("frames dated outside the years 1970 to 2242: %d; each takes the time of the one before it; "+
			"check the capturing machine's clock", flaws.Undated)
	}
	if stats.Evicted > 0 {
		warn("flows evicted from a full table: %d; their bytes count, but sessions may be split; "+
			"raise --max-flows", stats.Evicted)
	}
	if stats.Forgotten > 0 {
		warn("packets came too densely for the duplicate filter, so some copies may be counted; " +
			"check the capture's timestamps")
	}
	if stats.Late > 0 {
		warn("frames out of time order: %d; each counts in the latest second before it in the file; "+
			"sort them with reordercap", stats.Late)
	}
	return lines
}
