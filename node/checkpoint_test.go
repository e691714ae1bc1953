package node_test

import (
	"slices"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func (r *running) awaitDoors(t *testing.T, context string) {
	t.Helper()
	until(t, func() (any, bool) {
		listed, err := r.ListRules(t.Context(), &treelinev1.ListRulesRequest{})
		return listed, err == nil && slices.ContainsFunc(listed.GetFiles(), func(f *treelinev1.InstalledRules) bool {
			return f.GetFile().GetName() == "doors" && slices.Equal(f.GetContexts(), []string{context})
		})
	})
}

func TestASitesContextsSurviveARestart(t *testing.T) {
	t.Parallel()
	const doors = `EVENT Open(n int); CONTEXTS shut, ajar; INITIATE CONTEXT ajar PATTERN Open;`
	config := configOf(t, "a", nil)
	config.Data = t.TempDir()
	n := start(t, config)
	n.applyRules(t, "doors", doors)
	n.awaitDoors(t, "shut")
	n.recordEvent(t, "Open", 1)
	n.awaitDoors(t, "ajar")
	if err := n.stop(); err != nil {
		t.Fatal(err)
	}

	n = start(t, config)
	n.awaitDoors(t, "ajar")
	n.applyRules(t, "doors", doors+" -- changed")
	n.awaitDoors(t, "shut")
}
