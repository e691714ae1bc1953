package ask

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/query/walk"
	"github.com/treeline-net/treeline/node/query/walk/walktest"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
)

const (
	epoch   = 1_700_000_400 // a whole minute
	seconds = 60
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A lab is some sites in one process.
type lab struct {
	testing.TB
	*walktest.Network
	names dht.Set
	sites map[dht.Site]*Site
	mask  mask.Mask // of the flows that are kept next
}

func newLab(t testing.TB, names ...dht.Site) *lab {
	l := &lab{t, must(walktest.New(names...)), dht.NewSet(names...), map[dht.Site]*Site{}, mask.None}
	for _, name := range names {
		l.sites[name] = &Site{Name: name, FlowKey: func() uint64 { return 7 }}
	}
	l.Serve = func(ctx context.Context, node walk.Node, r *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error) error {
		return l.sites[node.Site].Serve(ctx, node, r, send)
	}
	return l
}

// An event is what a flow did in one second after the epoch.
type event struct {
	at int64
	flow.Delta
}

func address(n int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)})
}

func sent(at int64, src, dst int, bytes uint64) event {
	return event{at, flow.Delta{
		Client: netip.AddrPortFrom(address(src), 40000), Server: netip.AddrPortFrom(address(dst), 443),
		Protocol: 6, Up: flow.Counts{Bytes: bytes, Packets: 1},
	}}
}

// keep gives a site real files. It is down in the seconds for which describe says false.
func (l *lab) keep(name dht.Site, events []event, describe func(at int64, s *site.Second) bool) {
	folder := l.TempDir()
	store := must(kept.NewImport(folder))
	defer store.Close()
	store.Mask = l.mask
	keeper := store.Begin()
	for at := range int64(seconds) {
		tick := aggregate.Tick(epoch + at + 1)
		second := site.Second{Tick: tick, Since: tick - 1, Earliest: tick}
		if describe != nil && !describe(at, &second) {
			continue
		}
		for _, e := range events {
			if e.at == at {
				keeper.Packets(&e.Delta)
			}
		}
		keeper.Close(&second)
	}
	if err := store.Commit(); err != nil {
		l.Fatal(err)
	}
	l.sites[name].Scan = func(ctx context.Context, q *scan.Question, progress kept.Progress) (*kept.Answer, error) {
		q.Memory = 16 << 20
		return kept.Ask(ctx, folder, q, progress)
	}
}

// ask takes the whole minute, unless the question has a period.
func (l *lab) ask(typed *treelinev1.Question) *treelinev1.FlowAnswer {
	l.Helper()
	if typed.GetSince() == "" {
		typed.Since, typed.Until = format(epoch), format(epoch+seconds)
	}
	asked := l.names[0]
	answer, err := l.sites[asked].Ask(l.Context(), l.Node(asked), must(Parse(typed, time.Now())), nil, nil)
	if err != nil {
		l.Fatal(err)
	}
	return answer
}

func holds(r *treelinev1.Range, value float64) bool {
	return r != nil && r.GetLo() <= value && value <= r.GetHi()
}

func is(r *treelinev1.Range, lo, hi float64) bool {
	return r != nil && r.GetLo() == lo && r.GetHi() == hi
}
