package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A program is one way to meter a capture.
type program struct {
	name, path string
	peer       bool
	arguments  func(c *captureFile, output string) []string
	// check, if set, holds what it printed to the capture's totals.
	check func(c *captureFile, printed []byte) error
}

func ownPrograms() ([]program, error) {
	self, err := os.Executable()
	return []program{
		{name: "analyze", path: self, check: checkAnalysis, arguments: func(c *captureFile, _ string) []string {
			return []string{"analyze", c.path, "--json"}
		}},
		{name: "node", path: self, check: checkAnswers, arguments: func(c *captureFile, _ string) []string {
			return []string{"testnet", "replay", filepath.Dir(c.path), "--json"}
		}},
	}, err
}

// installedPeers have no configuration file, port or compression to slow them.
func installedPeers() []program {
	var installed []program
	for _, p := range []program{
		{name: "argus", arguments: func(c *captureFile, output string) []string {
			return []string{"-X", "-P", "0", "-e", "1", "-r", c.path, "-w", filepath.Join(output, "argus")}
		}},
		{name: "nfpcapd", arguments: func(c *captureFile, output string) []string {
			return []string{"-r", c.path, "-w", output}
		}},
	} {
		for _, name := range []string{p.name, "/usr/sbin/" + p.name} {
			if path, err := exec.LookPath(name); err == nil {
				p.path, p.peer = path, true
				installed = append(installed, p)
				break
			}
		}
	}
	return installed
}

// A trial is a program, a capture, and its rounds so far.
type trial struct {
	program program
	file    *captureFile
	Result
}

// run gives the program an empty folder to write in.
func (t *trial) run(ctx context.Context, output string) error {
	if err := os.Mkdir(output, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(output)
	printed, err := os.Create(filepath.Join(output, "printed"))
	if err != nil {
		return err
	}
	defer printed.Close()
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, t.program.path, t.program.arguments(t.file, output)...)
	command.Stdout, command.Stderr = printed, &complaints
	forgetOwnPeak()
	if err := command.Run(); err != nil {
		words := strings.Fields(complaints.String())
		lastWords := strings.Join(words[max(len(words)-30, 0):], " ")
		return cmp.Or(ctx.Err(), fmt.Errorf("%s failed on the %s capture: %w: %s", t.Program, t.Capture, err, lastWords))
	}
	state := command.ProcessState
	t.rounds = append(t.rounds, (state.UserTime() + state.SystemTime()).Seconds())
	if peak, known := peakMB(state); known && (t.PeakMB == nil || peak > *t.PeakMB) {
		t.PeakMB = &peak
	}
	if t.program.check == nil || len(t.rounds) > 1 {
		return nil
	}
	text, err := os.ReadFile(printed.Name())
	if err == nil {
		err = t.program.check(t.file, text)
	}
	if err != nil {
		const advice = "its speed would mean nothing, so please report this"
		return fmt.Errorf("%s on the %s capture: %w; %s", t.Program, t.Capture, err, advice)
	}
	return nil
}

func checkAnalysis(c *captureFile, printed []byte) error {
	var got struct {
		Packets uint64   `json:"ip_packets"`
		Bytes   uint64   `json:"ip_bytes"`
		Top     []topKey `json:"top_dst"`
	}
	if err := json.Unmarshal(printed, &got); err != nil {
		return err
	}
	if got.Packets != c.packets || got.Bytes != c.bytes {
		return fmt.Errorf("counted %d packets of %d bytes, not %d of %d", got.Packets, got.Bytes, c.packets, c.bytes)
	}
	return checkTarget(c, got.Top)
}

type topKey struct{ Key string }

func checkTarget(c *captureFile, top []topKey) error {
	if c.target.IsValid() && !slices.Contains(top, topKey{c.target.String()}) {
		return fmt.Errorf("%s is not among the top destinations", c.target)
	}
	return nil
}

// checkAnswers adds up the windows that end on a minute, which tile the capture.
func checkAnswers(c *captureFile, printed []byte) error {
	var lo, hi uint64
	var top []topKey
	for line := range bytes.Lines(printed) {
		var a struct {
			Metric, Zone, Time string
			Values             struct{ Bytes struct{ Lo, Hi float64 } }
			Top                []topKey
		}
		if err := json.Unmarshal(line, &a); err != nil {
			return err
		}
		if a.Metric == "top_dst" && a.Zone == "/" && strings.HasSuffix(a.Time, ":00Z") {
			lo += uint64(a.Values.Bytes.Lo)
			hi += uint64(a.Values.Bytes.Hi)
			top = append(top, a.Top...)
		}
	}
	if c.bytes < lo || c.bytes > hi {
		return fmt.Errorf("counted %d to %d bytes, not %d", lo, hi, c.bytes)
	}
	return checkTarget(c, top)
}
