// Package floodbench tries detectors of floods on the scenes of package surge, and says what each raised.
package floodbench

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/treeline-net/treeline/testnet/surge"
)

// DefaultCalm is how long the usual traffic runs before the scenes begin.
const DefaultCalm = 2 * time.Minute

// The forms in which a detector is given the traffic.
const (
	Packets = "packets"
	SFlow   = "sflow"
)

// Config describes a trial.
type Config struct {
	Seed   uint64
	Calm   time.Duration
	Scenes []string // none means all
	Feeds  []string // those to give Treeline
	// Fastnetmon adds that program, at several settings. It runs in real time.
	Fastnetmon bool
	// Folder is where the captures stay, in a folder for each feed. If it is empty they are removed.
	Folder string
	Step   func(string) // is told what is being done
}

// Run gives a result for each detector.
func Run(ctx context.Context, config Config) (results []*Result, err error) {
	play, err := surge.New(config.Seed, config.Calm, config.Scenes...)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "treeline-floods")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if config.Folder == "" {
		config.Folder = scratch
	}
	var peers []*Result
	if config.Fastnetmon { // first, since it may refuse
		config.Step("sending sFlow to fastnetmon on loopback, for " + play.Length.String())
		peers, err = tryFastnetmon(ctx, play, scratch)
		if err != nil {
			return nil, err
		}
	}
	for _, feed := range config.Feeds {
		config.Step("replaying " + feed)
		alarms, err := tryTreeline(ctx, play, feed, filepath.Join(config.Folder, feed), config.Step)
		if err != nil {
			return nil, err
		}
		results = append(results, score("treeline", feed, play, alarms))
	}
	return append(results, peers...), nil
}
