//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

var exampleFile = regexp.MustCompile("`(\\w+\\.(?:rules|jsonl|cases))`")

// TestRulesManual saves each example under the name in the paragraph before it,
// tests the cases that have none, and holds each command to the output shown.
func TestRulesManual(t *testing.T) {
	t.Parallel()
	page, folder := readPage(t, "docs/reference/rules-by-example.md"), t.TempDir()
	shell := func(line string) (string, error) {
		c := newRunningCommand(t, "sh", "-c", line+" 2>&1")
		c.Dir = folder
		output, err := c.Output()
		return string(output), err
	}
	blocks := fencedBlock.FindAllStringSubmatchIndex(page, -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, at := range blocks {
		kind, text, prose := page[at[2]:at[3]], page[at[4]:at[5]], strings.TrimSpace(page[:at[0]])
		if kind == "console" {
			for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
				line, want, _ := strings.Cut(step, "\n")
				if got, _ := shell(line); strings.TrimSpace(got) != strings.TrimSpace(want) {
					t.Errorf("%s prints:\n%s\nbut the page shows:\n%s", line, got, want)
				}
			}
			continue
		}
		name, named := "example.cases", exampleFile.FindStringSubmatch(prose[strings.LastIndex(prose, "\n\n"):])
		if named != nil {
			name = named[1]
		}
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if named == nil {
			if output, err := shell("treeline rules test " + name); err != nil {
				t.Errorf("%s\n%s", text, output)
			}
		}
	}
}

func TestRulesRunPrintsWhileItReads(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "quiet.rules")
	if err := os.WriteFile(file, []byte("DERIVE Quiet() PATTERN SEQ(Tick, NOT Tick) WITHIN 5s;"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := newRunningCommand(t, "treeline", "rules", "run", file, "--events", "-")
	stdin, inErr := c.StdinPipe()
	stdout, outErr := c.StdoutPipe()
	if err := errors.Join(inErr, outErr, c.Start()); err != nil {
		t.Fatal(err)
	}
	c.lines = bufio.NewScanner(stdout)
	if _, err := io.WriteString(stdin, `{"type": "Tick", "time": 1}`+"\n"+`{"time": 6.1}`+"\n"+`{"ti`); err != nil {
		t.Fatal(err)
	}
	c.await("^6 Quiet$")
	signalProcess(t, c.Process.Pid, syscall.SIGINT)
	c.fails("interrupted before the end of the input")
}
