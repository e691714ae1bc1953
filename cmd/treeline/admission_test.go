//go:build unix

package main

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
	"time"
)

func TestClassAndRequiredCoverageAtANode(t *testing.T) {
	n := startSmallTestnet(t)
	// A tick that two sites have missed is rightly refused, and counts as served too.
	served := 0
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		query := n.ask("query traffic --class BULK --require-coverage 60%")
		_, err := query.finish()
		if served++; err == nil {
			break
		}
		if !regexp.MustCompile(`covers [01] of 3 sites`).Match(query.stderr.Bytes()) || time.Now().After(deadline) {
			t.Fatal(err, &query.stderr)
		}
	}
	if out, _ := n.ask("status").finish(); !regexp.MustCompile(fmt.Sprintf(`\nbulk +1 +0 +256 +%d +0 +0\n`, served)).MatchString(out) {
		t.Errorf("want %d bulk queries served:\n%s", served, out)
	}

	// A site may be missing by chance, and back at the next tick. From its freeze on it cannot be.
	watch := n.ask("watch traffic --json")
	signalProcess(t, n.Nodes[2].PID, syscall.SIGSTOP)
	var answer struct{ Time time.Time }
	for frozen := time.Now(); !answer.Time.After(frozen); {
		watch.awaitJSON(&answer)
	}
	partial := n.ask("query traffic --json --require-coverage 100%")
	partial.await(`^\{"metric":"traffic"`)
	partial.fails(`covers . of 3 sites, less than the required 100%`)
}
