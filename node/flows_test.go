package node

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
)

func TestAScanWaitsForTheMaskButNotForever(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		file, err := store.Open(t.TempDir(), "a")
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		book, err := ledger.Open(file)
		if err != nil {
			t.Fatal(err)
		}
		book.SetOwner(ledger.Owner{Now: time.Now})
		book.Start()
		time.AfterFunc(catchUpTime+time.Second, book.CatchUp)
		for _, want := range []time.Duration{catchUpTime, time.Second, 0} {
			began := time.Now()
			awaitCatchUp(t.Context(), book, began.Add(catchUpTime))
			if waited := time.Since(began); waited != want {
				t.Errorf("it waited %v of virtual time, want %v", waited, want)
			}
		}
	})
}
