package privacy_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/config/mask"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyAShortAbsenceLeavesANodeSure(t *testing.T) {
	s := must(store.Open(t.TempDir(), "a"))
	defer s.Close()
	now := time.Now()
	for i, c := range []struct {
		absence time.Duration
		unsure  bool
	}{{0, true}, {5 * time.Minute, false}, {15 * time.Minute, true}, {-time.Hour, true}} {
		now = now.Add(c.absence)
		l := must(ledger.Open(s))
		l.SetOwner(ledger.Owner{Now: func() time.Time { return now }})
		if veteran := l.Start(); veteran != (i > 0) || privacy.Of(l).Unsure != c.unsure {
			t.Errorf("after %v: got %+v", c.absence, privacy.Of(l))
		}
		if l.CatchUp(); l.Save() != nil || privacy.Of(l).Unsure {
			t.Fatal("it did not catch up")
		}
	}
}

func TestASettingOfALaterFormatHidesAll(t *testing.T) {
	l := must(ledger.Open(nil))
	if l.Put(ledger.Privacy, "mask", "2 none") != nil || l.Put(ledger.Privacy, "keeping", "2 ") != nil {
		t.Fatal("not written")
	}
	if p := privacy.Of(l); p.InForce() != mask.All || p.Mask != mask.None || p.Keeping != privacy.Off {
		t.Errorf("got %+v", p)
	}
}

// testdata/masked.db.gz is the store of site a as 610c8e3 left it, with the specs by which its manual masked
// the built-in metrics.
func TestAStoreOfFormat1BringsTheMaskOfItsBuiltInMetrics(t *testing.T) {
	folder := t.TempDir()
	stored := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/masked.db.gz")))))))
	if err := os.WriteFile(filepath.Join(folder, store.FileName), stored, 0o600); err != nil {
		t.Fatal(err)
	}
	s := must(store.Open(folder, "a"))
	defer s.Close()
	l, want := must(ledger.Open(s)), mask.Keeping(24, 48)
	l.SetOwner(ledger.Owner{Site: "a", Now: time.Now})
	if got := privacy.Of(l).Mask; got != want || privacy.Adopt(l) != want {
		t.Fatalf("got %v", got)
	}
	for _, name := range []string{"top_src", "top_dst", "top_flows"} {
		if err := l.Delete(ledger.Metric, name); err != nil || privacy.Of(l).Mask != want {
			t.Errorf("without %s: got %v, %v", name, privacy.Of(l).Mask, err)
		}
	}
	adopted := l.Entries(ledger.Privacy)
	if err := privacy.SetMask(secret.Credential{}, l, mask.None); err != nil {
		t.Fatal(err)
	}
	if l.Merge(l.Cluster(), adopted); privacy.Of(l).Mask != mask.None {
		t.Error("a node that is upgraded later undoes an operator's word")
	}
}
