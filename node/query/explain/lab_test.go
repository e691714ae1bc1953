package explain

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/query/ask"
	"github.com/treeline-net/treeline/node/query/walk"
	"github.com/treeline-net/treeline/node/query/walk/walktest"
	"github.com/treeline-net/treeline/node/site/flow"

	keeping "github.com/treeline-net/treeline/node/site"
)

// The flows span 50 s, of which the last 10 are the period.
const (
	epoch          = 1_700_000_400
	onset, seconds = 40, 50
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A lab is some sites with real files, in one process.
type lab struct {
	*testing.T
	*walktest.Network
	sites     map[dht.Site]*ask.Site
	stores    map[dht.Site]*kept.Store
	maxBytes  int64
	silent    dht.Site      // it answers nothing after the first four questions
	questions chan struct{} // has an item for each that was asked
}

func newLab(t *testing.T, names ...dht.Site) *lab {
	l := &lab{
		T: t, Network: must(walktest.New(names...)), maxBytes: 1 << 30, questions: make(chan struct{}, 1000),
		sites: map[dht.Site]*ask.Site{}, stores: map[dht.Site]*kept.Store{},
	}
	l.Serve = func(ctx context.Context, node walk.Node, r *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error) error {
		return l.sites[node.Site].Serve(ctx, node, r, send)
	}
	return l
}

// A source gives the flows of one second.
type source func(at int64, random *rand.Rand, add func(flow.Delta))

// keep gives a site its flows, from some second on. They stay in its memory until it is flushed.
func (l *lab) keep(name dht.Site, from int64, sources ...source) {
	store := must(kept.Open(kept.Config{
		Data: l.TempDir(), MaxBytes: l.maxBytes, Now: time.Now, ClockWrong: func() bool { return false },
		Log: slog.New(slog.DiscardHandler),
	}))
	l.Cleanup(func() { _ = store.Close() })
	keeper, random := store.Keeper(), rand.New(rand.NewPCG(uint64(len(l.sites)), 1))
	for at := from; at < seconds; at++ {
		for _, s := range sources {
			s(at, random, func(d flow.Delta) { keeper.Packets(&d) })
		}
		tick := aggregate.Tick(epoch + at + 1)
		keeper.Close(&keeping.Second{Tick: tick, Since: tick - 1, Earliest: tick})
	}
	l.stores[name] = store
	l.sites[name] = &ask.Site{Name: name, FlowKey: func() uint64 { return 7 }}
	l.sites[name].Scan = func(ctx context.Context, q *scan.Question, progress kept.Progress) (*kept.Answer, error) {
		q.Memory = 1 << 20
		return store.Ask(ctx, q, progress)
	}
}

func (l *lab) Ask(ctx context.Context, q *ask.Question, progress ask.Progress) (*treelinev1.FlowAnswer, error) {
	l.questions <- struct{}{}
	absent := map[dht.Site]string{}
	if len(l.questions) > 4 {
		absent[l.silent] = "it is silent"
	}
	return l.sites["a"].Ask(ctx, l.Node("a"), q, absent, progress)
}

func (l *lab) Draw(ctx context.Context, q *ask.Question, over float64) (*ask.Drawing, error) {
	l.questions <- struct{}{}
	return l.sites["a"].Draw(ctx, l.Node("a"), q, nil, over)
}

func moment(at int64) string { return time.Unix(epoch+at, 0).Format(time.RFC3339) }

func (l *lab) explain(request *treelinev1.ExplainRequest) *treelinev1.Explanation {
	if request.GetSince() == "" {
		request.Since, request.Until = moment(onset), moment(seconds)
	}
	return must(Explain(l.Context(), l, must(Parse(request, time.Now()))))
}

func wheres(e *treelinev1.Explanation) (all []string) {
	for _, c := range e.GetCauses() {
		all = append(all, c.GetWhere())
	}
	return all
}

func within(text string, random *rand.Rand) netip.Addr {
	prefix := netip.MustParsePrefix(text)
	b := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(b); bit++ {
		b[bit/8] |= byte(random.IntN(2)) << (7 - bit%8)
	}
	address, _ := netip.AddrFromSlice(b)
	return address
}

func clientPort(random *rand.Rand) uint16 { return uint16(32768 + random.IntN(28000)) }

// replies are so many UDP packets a second from a port, each of a flow of its own.
func replies(perSecond int, from string, port uint16, to string) source {
	return func(_ int64, random *rand.Rand, add func(flow.Delta)) {
		for range perSecond {
			add(flow.Delta{
				Client: netip.AddrPortFrom(within(to, random), clientPort(random)), Protocol: udp,
				Server: netip.AddrPortFrom(within(from, random), port), Down: flow.Counts{Bytes: 1000, Packets: 1},
			})
		}
	}
}

// during plays some sources only in the period.
func during(sources ...source) source {
	return func(at int64, random *rand.Rand, add func(flow.Delta)) {
		for _, s := range sources {
			if at >= onset {
				s(at, random, add)
			}
		}
	}
}

// changed alters each flow of a source.
func changed(s source, change func(*flow.Delta, *rand.Rand)) source {
	return func(at int64, random *rand.Rand, add func(flow.Delta)) {
		s(at, random, func(d flow.Delta) {
			change(&d, random)
			add(d)
		})
	}
}

const anywhere, servers, clients = "0.0.0.0/1", "198.18.0.0/16", "100.64.0.0/12"

// usual is 40 flows a second, of the same services as the floods.
var usual = changed(replies(40, servers, 443, clients), func(d *flow.Delta, random *rand.Rand) {
	d.Server = netip.AddrPortFrom(d.Server.Addr(), []uint16{443, 443, 53, 123}[random.IntN(4)])
})
