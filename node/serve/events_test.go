package serve

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/rules/ruleset"
)

type ruledNode struct {
	Node
	rules *ruleset.Catalog
}

func (n ruledNode) Rules() *ruleset.Catalog { return n.rules }

func TestAWatchGetsEachTickAfterItsStartWhateverTheClockSays(t *testing.T) {
	synctest.Test(t, watchByClocks)
}

func watchByClocks(t *testing.T) {
	s, err := store.Open(t.TempDir(), "a")
	check(t, err)
	defer s.Close()
	book, err := ledger.Open(s)
	check(t, err)
	node := ruledNode{rules: ruleset.NewCatalog(book, slog.New(slog.DiscardHandler))}
	file := node.rules.Current().Files[0]
	topic := aggregate.Topic{Rules: file.Name, Zone: dht.Root}

	for name, c := range map[string]struct {
		clock         aggregate.Tick
		before, after []aggregate.Tick
		want          string
	}{
		"a sound clock":          {99, []aggregate.Tick{98, 99, 100}, []aggregate.Tick{101, 103}, "100 101 gap 103"},
		"a fast one":             {4000, []aggregate.Tick{98, 99, 100}, []aggregate.Tick{101, 102}, "100 101 102"},
		"a slow one":             {10, []aggregate.Tick{98, 99, 100}, []aggregate.Tick{101, 102}, "100 101 102"},
		"set back as it runs":    {99, []aggregate.Tick{99, 100}, []aggregate.Tick{50, 51, 52}, "100 gap 50 gap 51 52"},
		"set back before it ran": {99, []aggregate.Tick{900, 901, 99, 100}, []aggregate.Tick{101}, "100 101"},
	} {
		answers := NewAnswers(node)
		_, err := answers.join(topic, admission.Critical, true)
		check(t, err)
		publish := func(ticks []aggregate.Tick) {
			for _, tick := range ticks {
				answers.Publish([]*aggregate.Answer{{Topic: topic, Spec: file.Hash, Tick: tick}})
			}
		}
		publish(c.before)
		var got []string
		w := &eventWatch{answers: answers, file: file.Name, zone: dht.Root, began: moment{c.clock, time.Now()}}
		w.send = func(tick *treelinev1.EventTick) error {
			if len(got) == 0 {
				publish(c.after)
			}
			if tick.Gap != nil {
				got = append(got, "gap")
			}
			at := tick.GetTime().GetSeconds()
			if got = append(got, fmt.Sprint(at)); slices.Index(c.after, aggregate.Tick(at)) == len(c.after)-1 {
				return io.EOF
			}
			return nil
		}
		if err := w.run(t.Context()); !errors.Is(err, io.EOF) || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
