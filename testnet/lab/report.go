//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"
)

// tooLate is the share of late packets from which a run may show trouble of the lab's own making.
const tooLate = 0.005

// report prints each trial's truth beside the verdicts on its capture, and fails unless all are right.
func report(ctx context.Context, trials []trial, folder string, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SITUATION\tUSED\tDROPPED\tRTT\tTRUTH\tSITE\tAREAS\tAFTER\tSIGNS\tRESULT")
	failed, late := 0, 0.0
	for _, t := range trials {
		measured, err := readTruth(t.truth(folder))
		if err != nil {
			return err
		}
		seconds, err := t.judge(ctx, folder, measured)
		if err != nil {
			return fmt.Errorf("%v: %w", t, err)
		}
		late = max(late, measured.Late)
		o := t.assess(measured, seconds)
		if o.fault != "" {
			failed++
		}
		fmt.Fprintf(table, "%v\t%s\t%s\t%v\n", t, measured.columns(), t.truthText(measured), o)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if late > tooLate {
		fmt.Fprintf(out, "This machine was busy: the lab held up to %.1f%% of the clients' packets for %v or more.\n",
			100*late, distance)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d situations are not right", failed, len(trials))
	}
	return nil
}

func readTruth(path string) (measured truth, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return measured, fmt.Errorf("%w; give the --only and --tcp of the run that was kept", err)
	}
	if err != nil {
		return measured, err
	}
	if err := json.Unmarshal(text, &measured); err != nil {
		return measured, fmt.Errorf("%s: %w", path, err)
	}
	if measured.Window < shortestWindow || measured.Window > longestWindow {
		return measured, fmt.Errorf("%s is not the truth of a run", path)
	}
	return measured, nil
}

func (t truth) columns() string {
	before, after := t.Calm.RTT.Round(time.Millisecond), t.Changed.RTT.Round(time.Millisecond)
	return fmt.Sprintf("%.0f%%\t%.1f%%\t%v to %v", 100*t.Changed.Used, 100*t.Changed.Dropped, before, after)
}

func (t trial) truthText(measured truth) string {
	if !measured.congested() {
		return "calm"
	}
	return [...]string{wholeSite: "site", oneCell: "one cell", oneSubscriber: "one subscriber"}[t.reach]
}
