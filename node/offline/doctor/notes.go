package doctor

import (
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/input/netflow"
)

func counters(stats netflow.Stats, notes []netflow.Note) Check {
	saw := some(stats.Unsized, stats.Records, "records") + " have no byte counter"
	check := judge(string(netflow.OfCounters), stats.Unsized > 0 && stats.Unsized == stats.Records, saw,
		harm{volumes, "there is nothing to measure", "add a byte counter to the exporter's flow record"})
	return withNotes(check, notes)
}

func overlap(stats netflow.Stats, notes []netflow.Note) Check {
	saw := some(stats.Repeated, stats.Records, "records") + " repeat another's packets"
	if copies := stats.Copies.Datagrams; copies > 0 {
		saw += ", and " + some(copies, stats.Datagrams, "datagrams") + " are copies"
	}
	return withNotes(judge(string(netflow.OfOverlap), false, saw, harm{}), notes)
}

// withNotes adds the notes on a check's topic to what it saw, the harmful ones
// first. The first of those makes it a problem.
func withNotes(check Check, notes []netflow.Note) Check {
	const mostNamed = 5
	var harmful, harmless []string
	for _, note := range notes {
		switch {
		case string(note.Topic) != check.Name:
		case note.Change == "":
			harmless = append(harmless, note.String())
		default:
			harmful = append(harmful, note.Saw)
			if check.Status != Problem {
				check = judge(check.Name, true, check.Saw, harm{volumes, note.Effect, note.Change})
			}
		}
	}
	saw := firstFew(slices.Concat(harmful, harmless), mostNamed)
	check.Saw = strings.Join(append([]string{check.Saw}, saw...), "; ")
	return check
}
