//go:build linux

package node_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestDataMovesOutOfTheConfigFolderWhole(t *testing.T) {
	for _, blocked := range []bool{false, true} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("XDG_CONFIG_HOME", "")
		t.Setenv("XDG_STATE_HOME", "")
		former, want := filepath.Join(home, ".config/treeline/sites/jp/a"), filepath.Join(home, ".local/state/treeline/sites/jp/a")
		config := configOf(t, "jp/a", nil)
		config.Data, config.HistoryMB, config.Input = former, 10, steady(t, 100)
		n := start(t, config)
		n.applySpecs(t, "{name: mine, value: bytes}")
		then := &treelinev1.HistoryRequest{At: n.await(t, "traffic", "/", 1).GetTime().AsTime().Format(time.RFC3339)}
		found := func(*treelinev1.HistoryResponse) bool { return true }
		n.awaitPast(t, then, found)
		_ = n.stop()
		if blocked {
			if err := os.MkdirAll(filepath.Join(want, "other"), 0o700); err != nil {
				t.Fatal(err)
			}
			want = former
		}

		config.Input = nil
		if err := config.UseDefaultData(); err != nil {
			t.Fatal(err)
		}
		n = start(t, config)
		n.expectHTTP(t, "200 mine", "/api/v1/metric/show?name=mine")
		n.awaitPast(t, then, found)
		_, err := os.Stat(filepath.Join(want, "history.db"))
		if _, left := os.Stat(former); err != nil || (left == nil) != blocked {
			t.Errorf("blocked is %v; the history: %v; the former folder: %v", blocked, err, left)
		}
		_ = n.stop()
	}
}
