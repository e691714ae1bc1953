//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is how long a test waits for something that should take a moment, and
// how long a command may run, even a node that serves a whole test.
const patience = 4 * time.Minute

// A runningCommand is the program, whose output is read as it comes.
type runningCommand struct {
	*exec.Cmd
	t      *testing.T
	lines  *bufio.Scanner
	stderr bytes.Buffer
}

func newRunningCommand(t *testing.T, program string, args ...string) *runningCommand {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &runningCommand{Cmd: exec.CommandContext(ctx, program, args...), t: t}
	c.Env, c.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), &c.stderr
	t.Cleanup(func() {
		cancel()
		_ = c.Wait() // the test may have waited already
	})
	return c
}

func startCommand(t *testing.T, program string, args ...string) *runningCommand {
	t.Helper()
	c := newRunningCommand(t, program, args...)
	stdout, err := c.StdoutPipe()
	if err = errors.Join(err, c.Start()); err != nil {
		t.Fatal(err)
	}
	c.lines = bufio.NewScanner(stdout)
	return c
}

// await reads on to a line that matches, and returns it.
func (c *runningCommand) await(pattern string) string {
	c.t.Helper()
	want, last := regexp.MustCompile(pattern), ""
	for c.lines.Scan() {
		if last = c.lines.Text(); want.MatchString(last) {
			return last
		}
	}
	c.t.Fatalf("%v ended (%v) with no line like %q; the last was %q\n%s", c.Args[1:], c.Wait(), pattern, last, &c.stderr)
	return ""
}

func (c *runningCommand) awaitJSON(value any) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.await("")), value); err != nil {
		c.t.Fatal(err)
	}
}

// finish returns the rest of the output, and how the command ended.
func (c *runningCommand) finish() (string, error) {
	var rest strings.Builder
	for c.lines.Scan() {
		rest.WriteString(c.lines.Text() + "\n")
	}
	return rest.String(), c.Wait()
}

// interrupt is Ctrl-C, which must end the command quietly.
func (c *runningCommand) interrupt() {
	c.t.Helper()
	signalProcess(c.t, c.Process.Pid, syscall.SIGINT)
	if _, err := c.finish(); err != nil || c.stderr.Len() > 0 {
		c.t.Errorf("%v after an interrupt: %v\n%s", c.Args[1:], err, &c.stderr)
	}
}

// fails wants a non-zero exit, and one line that matches.
func (c *runningCommand) fails(pattern string) {
	c.t.Helper()
	if _, err := c.finish(); err == nil || !regexp.MustCompile(`^treeline: .*`+pattern+`.*\n$`).Match(c.stderr.Bytes()) {
		c.t.Errorf("%v ended with %v and %q, want one line like %q", c.Args[1:], err, &c.stderr, pattern)
	}
}

// needs skips a test that lacks a program, and in CI fails it.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("it needs %s: %v", program, err)
		}
	}
}

func signalProcess(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

// A smallTestnet is "testnet up" with zone1/site1, zone1/site2 and zone2/site3.
type smallTestnet struct {
	*runningCommand
	Nodes []struct {
		Site, Listen string
		PID          int
	}
}

func startSmallTestnet(t *testing.T) *smallTestnet {
	t.Helper()
	n := &smallTestnet{runningCommand: startCommand(t, "treeline", strings.Fields("testnet up --sites 3 --rate 50 --window 2s --port 0 --json")...)}
	n.awaitJSON(n)
	whole := n.ask("watch traffic")
	whole.await(`Z  3 of 3 sites  bytes [\d.]+ to [\d.]+ MB \([\d.]+ to [\d.]+ Mbit/s\)  packets`)
	whole.interrupt()
	return n
}

// ask starts a command that asks the first node.
func (n *smallTestnet) ask(command string) *runningCommand {
	n.t.Helper()
	return startCommand(n.t, "treeline", append(strings.Fields(command), "--node", n.Nodes[0].Listen)...)
}

// awaitOutput asks until the output matches, as it may not at a tick that a site has
// missed. The command must never fail.
func (n *smallTestnet) awaitOutput(command, pattern string) {
	n.t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		c := n.ask(command)
		out, err := c.finish()
		if err != nil || strings.Contains(out, "\x1b") || time.Since(start) > patience {
			n.t.Fatalf("%s: %v, want %q in\n%s%s", command, err, pattern, out, &c.stderr)
		}
		if regexp.MustCompile(pattern).MatchString(out) {
			return
		}
	}
}

func TestClientCommands(t *testing.T) {
	n := startSmallTestnet(t)
	for command, pattern := range map[string]string{
		"query traffic --zone ZONE1/":      `^traffic in zone1, over the 2 s to .*Z\n. of 2 sites, computed at zone1/`,
		"query rtt":                        `\nmean_ms +[\d.]+ to [\d.]+ ms\n`,
		"query top_dst":                    `KEY +BYTES +RATE +SHARE\n(.*%\n){10}Any other key has at most`,
		"query top_dst -n 3":               `SHARE\n(.*%\n){3}Any other`,
		"query top_dst -n 0":               `SHARE\n(.*%\n){11,}Any other`,
		"query top_dst --json":             `^\{"metric":"top_dst","zone":"/",.*"top":\[(\{[^}]*\}\},?){11,}\],"floor":\d+,"floor_rate":\w+\}\n$`,
		"query top_dst --json -n 2":        `"top":\[(\{[^}]*\}\},?){2}\]`,
		"status":                           `^Site +zone1/site1\n(?s:.*)generated traffic \(reading\)(?s:.*)\nrtt +[\d.]+ ms(?s:.*)\nPEER `,
		"status --site zone2/site3":        `^Site +zone2/site3\n`,
		"status --json":                    `^\{"site":"zone1/site1",.*"duplicates":0,`,
		"sites":                            `\nzone2/site3 +live +` + n.Nodes[2].Listen + ` +yes\n\n3 of 3 sites live, as zone1/site1 sees them`,
		"sites --zone zone2 --json":        `"sites":\[\{"site":"zone2/site3","state":"live",[^}]*\}\]`,
		"tree traffic":                     `\n/ .*\n├ zone1 .*\n│ ├ site1 +itself .*%.*\n│ └ site2 .*\n└ zone2 .*\n  └ site3 `,
		"tree top_dst --depth 1":           `COARSE.*\n/ .*\n├ zone1 .*\n└ zone2 .*\n$`,
		"tree traffic --zone zone2 --json": `"vertices":\[\{"vertex":"zone2",.*\{"vertex":"zone2/site3",`,
	} {
		n.awaitOutput(command, pattern)
	}
	for command, pattern := range map[string]string{
		"query nothing":           `unknown metric "nothing"; the metrics are traffic`,
		"watch nothing":           `unknown metric`,
		"tree nothing":            `unknown metric`,
		"query traffic --zone us": `unknown zone`,
		"top --zone us":           `unknown zone`,
		"sites --zone a//b":       `bad zone name`,
		"status --site zone1":     `unknown site`,
	} {
		n.ask(command).fails(pattern)
	}
	_, port, _ := net.SplitHostPort(n.Nodes[0].Listen)
	startCommand(t, "treeline", "testnet", "up", "--port", port).fails("in use")

	top := n.ask("top")
	top.await(`Z  congested_sites  3 of 3 sites  \d sites? normal`)
	top.await(`Z  top_dst .* any other at most`)
	top.interrupt()
	top = n.ask("top --json")
	top.await(`^\{"congested_areas":\{.*"congested_sites":\{"metric".*"congestion":\{.*"top_dst":\{.*"traffic":\{`)
	top.interrupt()

	// A frozen site shows as missing, and the end of the node that is asked as an error.
	watch := n.ask("watch traffic")
	signalProcess(t, n.Nodes[2].PID, syscall.SIGSTOP)
	watch.await(`2 of 3 sites PARTIAL`)
	n.interrupt()
	watch.fails("lost the node")
	for _, node := range n.Nodes {
		if err := syscall.Kill(node.PID, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the process of %s is left behind: %v", node.Site, err)
		}
	}
	for _, command := range []string{"query traffic", "watch traffic", "status", "sites", "tree traffic", "top"} {
		n.ask(command).fails("no node answers at " + n.Nodes[0].Listen)
	}
}

func TestUpEndsWithANode(t *testing.T) {
	up := startCommand(t, "treeline", strings.Fields("testnet up --sites 1 --rate 10 --port 0")...)
	row := strings.Fields(up.await(`^zone1/site1 `))
	up.await("treeline query traffic --node " + row[1])
	var pid int
	if err := json.Unmarshal([]byte(row[3]), &pid); err != nil {
		t.Fatal(err)
	}
	signalProcess(t, pid, syscall.SIGKILL)
	up.fails("zone1/site1 has ended")
}
