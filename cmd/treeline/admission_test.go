//go:build unix

package main

import (
	"regexp"
	"syscall"
	"testing"
)

func TestClassAndRequiredCoverageAtANode(t *testing.T) {
	n := startSmallTestnet(t)
	if _, err := n.ask("query traffic --class BULK --require-coverage 60%").finish(); err != nil {
		t.Error(err)
	}
	if out, _ := n.ask("status").finish(); !regexp.MustCompile(`\nbulk +1 +0 +256 +1 +0 +0\n`).MatchString(out) {
		t.Errorf("no bulk query was served:\n%s", out)
	}

	watch := n.ask("watch traffic")
	signalProcess(t, n.Nodes[2].PID, syscall.SIGSTOP)
	watch.await(`2 of 3 sites PARTIAL`)
	partial := n.ask("query traffic --json --require-coverage 100%")
	partial.await(`^\{"metric":"traffic"`)
	partial.fails(`covers . of 3 sites, less than the required 100%`)
}
