// Package bench measures the running executable's packet path, beside the flow
// meters that are installed, on captures that it makes itself.
//
// Every figure is a whole process's, from its start to its exit: user and system
// time on all threads and in its children. Programs take turns within each
// round, so a machine that slows down slows them all.
//
// It touches only its own captures and the programs that it starts on them, and sends no traffic.
package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Limits on a Config.
const (
	MinPackets = 10_000
	MaxPackets = 100_000_000
	MaxRounds  = 100
)

// span is the capture time of the usual capture.
const span = 5 * time.Minute

// Config describes a benchmark.
type Config struct {
	Packets int // in the largest captures, roughly
	Rounds  int
	Seed    uint64
	Step    func(string) // is told what is being done
}

// A Result is one program on one capture.
type Result struct {
	Capture string   `json:"capture"`
	Program string   `json:"program"`
	Packets uint64   `json:"packets"`
	Seconds float64  `json:"cpu_s"`   // the median
	PeakMB  *float64 `json:"peak_mb"` // the most of any round, in its largest process

	// Each is the median of the rounds' own ratios, if it applies.
	TimesPeer  *float64 `json:"times_peer"`  // the faster peer's time over this one's
	TimesSmall *float64 `json:"times_small"` // this time over the same program's on the small capture

	rounds []float64
}

// The captures, by name.
const (
	Usual  = "usual"  // five minutes of a busy site
	Small  = "small"  // the same five minutes with a tenth of the sessions
	Longer = "longer" // the small one's load for ten times as long
	Flood  = "flood"  // SYNs, each from a new address
)

// Run writes the captures to a temporary folder, and removes them when it ends.
func Run(ctx context.Context, config Config) ([]*Result, error) {
	if config.Packets < MinPackets || config.Packets > MaxPackets {
		return nil, fmt.Errorf("--packets is %d; give a number from %d to %d", config.Packets, MinPackets, MaxPackets)
	}
	if config.Rounds < 1 || config.Rounds > MaxRounds {
		return nil, fmt.Errorf("--rounds is %d; give a number from 1 to %d", config.Rounds, MaxRounds)
	}
	own, err := ownPrograms()
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "treeline-bench-")
	if err != nil {
		return nil, fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	defer os.RemoveAll(folder)

	flows := float64(config.Packets) / packetsPerFlow / span.Seconds()
	var trials []*trial
	for _, c := range []struct {
		name     string
		write    writer
		programs []program
	}{
		{Usual, site(config.Seed, flows, span), slices.Concat(own, installedPeers())},
		{Small, site(config.Seed, flows/10, span), own},
		{Longer, site(config.Seed, flows/10, 10*span), own},
		{Flood, flood(config.Packets), own},
	} {
		config.Step("writing the " + c.name + " capture")
		file, err := writeCapture(ctx, filepath.Join(folder, c.name), c.write)
		if err != nil {
			return nil, err
		}
		for _, p := range c.programs {
			trials = append(trials, &trial{p, file, Result{Capture: c.name, Program: p.name, Packets: file.packets}})
		}
	}
	for round := range config.Rounds {
		config.Step(fmt.Sprintf("round %d of %d", round+1, config.Rounds))
		for _, t := range trials {
			if t.Capture == Flood && round > 0 { // it is there for its memory, which hardly varies
				continue
			}
			if err := t.run(ctx, filepath.Join(folder, "output")); err != nil {
				return nil, err
			}
		}
	}
	return compare(trials), nil
}

func compare(trials []*trial) []*Result {
	var peer []float64 // the faster one's time in each round
	small := map[string][]float64{}
	for _, t := range trials {
		if t.Capture == Small {
			small[t.Program] = t.rounds
		}
		if t.program.peer {
			if peer == nil {
				peer = slices.Clone(t.rounds)
			}
			for i := range peer {
				peer[i] = min(peer[i], t.rounds[i])
			}
		}
	}
	results := make([]*Result, len(trials))
	for i, t := range trials {
		results[i], t.Seconds = &t.Result, Median(t.rounds)
		if t.Capture == Usual && !t.program.peer {
			t.TimesPeer = Ratio(peer, t.rounds)
		}
		if t.Capture == Usual || t.Capture == Longer {
			t.TimesSmall = Ratio(t.rounds, small[t.Program])
		}
	}
	return results
}

// Ratio is the median of the rounds' own ratios. It is nil if either side is missing,
// or too quick for the system's clock.
func Ratio(above, below []float64) *float64 {
	if len(above) == 0 || len(below) == 0 || slices.Contains(below, 0) {
		return nil
	}
	ratios := make([]float64, len(above))
	for i := range ratios {
		ratios[i] = above[i] / below[i]
	}
	return new(Median(ratios))
}

// Median needs at least one value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
