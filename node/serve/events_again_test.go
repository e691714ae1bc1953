package serve

import (
	"context"
	"log/slog"
	"slices"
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

// A timedNode has rules and a clock, and nothing else.
type timedNode struct {
	Node
	rules *ruleset.Catalog
}

func (n timedNode) Rules() *ruleset.Catalog { return n.rules }
func (timedNode) Now() time.Time            { return time.Now() }

// A host that hears of both changes at once keeps its tree, and sends its recent ticks again.
func TestAWatchGetsNoTickTwiceOfAFileThatIsDeletedAndAppliedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.TempDir(), "a")
		check(t, err)
		defer s.Close()
		book, err := ledger.Open(s)
		check(t, err)
		node := timedNode{rules: ruleset.NewCatalog(book, slog.New(slog.DiscardHandler))}
		answers, file := NewAnswers(node), node.rules.Current().Files[0]
		topic, began := aggregate.Topic{Rules: file.Name, Zone: dht.Root}, answers.now()
		hostSends := func(seconds ...aggregate.Tick) {
			_, err := answers.join(topic, admission.Critical, true)
			check(t, err)
			for _, second := range seconds {
				answers.Publish([]*aggregate.Answer{{Topic: topic, Spec: file.Hash, Tick: began.tick + second}})
			}
		}
		var got []aggregate.Tick
		w := &eventWatch{answers: answers, zone: dht.Root, began: began, send: func(tick *treelinev1.EventTick) error {
			got = append(got, aggregate.Tick(tick.GetTime().GetSeconds())-began.tick)
			return nil
		}}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		hostSends(1)
		go func() { _ = w.run(ctx) }()
		synctest.Wait()
		time.Sleep(2*time.Second + newFileInterval/2)
		hostSends(2)
		synctest.Wait()
		answers.End(topic.Tree())
		hostSends(1, 2, 3)
		time.Sleep(newFileInterval)
		synctest.Wait()
		if want := []aggregate.Tick{1, 2, 3}; !slices.Equal(got, want) {
			t.Errorf("it got the seconds %v, want %v", got, want)
		}
	})
}
