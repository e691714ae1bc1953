package ledger_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/ledger"
	"github.com/treeline-net/treeline/node/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, s *store.Store) *ledger.Ledger {
	l, err := ledger.Open(s)
	must(t, err)
	return l
}

func TestLedgersAgreeInAnyOrder(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		ledgers := []*ledger.Ledger{open(t, nil), open(t, nil), open(t, nil)}
		var written []ledger.Entry
		for range 30 {
			l, name := ledgers[rng.IntN(3)], fmt.Sprint(rng.IntN(4))
			switch rng.IntN(3) {
			case 0:
				must(t, l.Put(ledger.Site, name, fmt.Sprint(rng.IntN(3))))
			case 1:
				must(t, l.Delete(ledger.Site, name))
			default:
				l.Merge(ledgers[rng.IntN(3)].All())
			}
			written = append(written, l.Written()...)
		}
		for _, l := range ledgers {
			rng.Shuffle(len(written), func(i, j int) { written[i], written[j] = written[j], written[i] })
			if l.Merge(written); !maps.Equal(l.List(ledger.Site), ledgers[0].List(ledger.Site)) {
				t.Fatalf("seed %d: %v and %v", seed, l.All(), ledgers[0].All())
			}
		}
	}
}

func TestDeletionOutlivesARestartAndAnOldCopy(t *testing.T) {
	s, err := store.Open(t.TempDir(), "a")
	must(t, err)
	defer s.Close()
	l := open(t, s)
	must(t, l.Put(ledger.Retired, "b", ""))
	old := l.All()
	must(t, l.Delete(ledger.Retired, "b"))
	must(t, l.Save())
	if l = open(t, s); len(l.Merge(old)) > 0 || l.Has(ledger.Retired, "b") {
		t.Errorf("got %v", l.All())
	}
}

func TestLimits(t *testing.T) {
	l, largest := open(t, nil), strings.Repeat("x", ledger.MaxValue)
	if l.Put(ledger.Site, "a", largest+"x") == nil {
		t.Error("a value over the limit was taken")
	}
	for i := range ledger.MaxSize/ledger.MaxValue + 1 {
		if l.Put(ledger.Site, fmt.Sprint(i), largest) != nil {
			must(t, l.Delete(ledger.Site, "0"))
			return
		}
	}
	t.Error("the ledger has no limit")
}
