//go:build linux

// The lab holds Treeline's verdicts on congestion against real traffic through real bottlenecks. As root:
//
//	go run ./testnet/lab
//
// Each situation gets a network of its own, in which Linux's TCP or quic-go fills one of tc's queues. The lab
// measures that queue itself, captures the traffic, and plays the capture into the site that a node runs.
//
// It is a program of its own so that quic-go stays out of treeline. No packet leaves its namespaces.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
)

const shortestWindow, longestWindow = 5 * time.Second, 10 * time.Minute

type options struct {
	only, controls []string
	window         time.Duration
	keep, again    string
}

func main() {
	var o options
	pflag.StringSliceVar(&o.only, "only", nil, "play only these situations")
	pflag.StringSliceVar(&o.controls, "tcp", []string{"cubic", "bbr"}, "TCP's congestion controls")
	pflag.DurationVar(&o.window, "window", time.Minute, "the site's window; a run lasts three")
	pflag.StringVar(&o.keep, "keep", "", "keep the captures and the truth in this `folder`")
	pflag.StringVar(&o.again, "again", "", "play nothing, and judge what was kept in this `folder`")
	pflag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out io.Writer) error {
	trials, err := o.trials()
	if err != nil {
		return err
	}
	if o.again != "" {
		return report(ctx, trials, o.again, out)
	}
	if o.window < shortestWindow || o.window > longestWindow || o.window%time.Second != 0 {
		return fmt.Errorf("--window: give whole seconds from %v to %v", shortestWindow, longestWindow)
	}
	folder := o.keep
	if folder == "" {
		folder, err = os.MkdirTemp("", "treeline-lab-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	trials, err = playable(trials, out)
	if err != nil {
		return err
	}
	group, playing := errgroup.WithContext(ctx)
	for _, t := range trials {
		group.Go(func() error {
			if err := t.play(playing, folder, o.window); err != nil {
				return fmt.Errorf("%v: %w", t, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return report(ctx, trials, folder, out)
}

func (o options) trials() (trials []trial, err error) {
	var names []string
	for _, s := range situations {
		names = append(names, s.name)
		if len(o.only) > 0 && !slices.Contains(o.only, s.name) {
			continue
		}
		if !s.hasTCP {
			trials = append(trials, trial{s, "reno"}) // which every kernel has
			continue
		}
		for _, control := range slices.Compact(slices.Sorted(slices.Values(o.controls))) {
			trials = append(trials, trial{s, control})
		}
	}
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--only: there is no situation %q; choose from %v", name, names)
		}
	}
	return trials, nil
}

// playable leaves out the trials that this kernel cannot play, and says so.
func playable(trials []trial, out io.Writer) (left []trial, err error) {
	for _, t := range trials {
		has, err := kernelHas(t.control)
		if err != nil {
			return nil, err
		}
		if has {
			left = append(left, t)
		} else {
			fmt.Fprintf(out, "%v is left out: this kernel has no %s\n", t, t.control)
		}
	}
	if len(left) == 0 {
		return nil, errors.New("nothing is left to play")
	}
	return left, nil
}
