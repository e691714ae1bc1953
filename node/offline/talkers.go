package offline

import (
	"iter"
	"net/netip"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

// maxTalkers is how many addresses a top list counts exactly. With more, its
// ranges widen by at most 2/maxTalkers of all bytes.
const maxTalkers = 1 << 17

// talkers adds up the bytes that each address sent and received.
//
// Amounts first gather in one table, where a single lookup serves both lists.
// They reach the summaries when it is full, or at the end.
type talkers struct {
	limit    int
	accounts summary.Table[account]
	src, dst *summary.Keys

	// Amounts wait here until there is a batch of them.
	waiting int
	addrs   [summary.BatchSize][16]byte
	keys    [summary.BatchSize]summary.Key
	amounts [summary.BatchSize]account
}

type account struct{ sent, received uint64 }

func newTalkers(limit int) *talkers {
	return &talkers{limit: limit, src: summary.NewKeys(limit), dst: summary.NewKeys(limit)}
}

func (t *talkers) addBoth(d *flow.Delta) {
	t.add(d.Client.Addr(), d.Up.Bytes, d.Down.Bytes)
	t.add(d.Server.Addr(), d.Down.Bytes, d.Up.Bytes)
}

func (t *talkers) add(addr netip.Addr, sent, received uint64) {
	i := t.waiting
	t.keys[i] = summary.KeyOf(flowkey.AppendAddress(t.addrs[i][:0], addr))
	t.amounts[i] = account{sent, received}
	t.accounts.Expect(t.keys[i])
	t.waiting++
	if t.waiting == summary.BatchSize {
		t.settle()
	}
}

func (t *talkers) settle() {
	keys := t.keys[:t.waiting]
	t.accounts.Warm(keys)
	for i, key := range keys {
		if p, ok := t.accounts.Find(key); ok {
			a := t.accounts.At(p)
			a.sent += t.amounts[i].sent
			a.received += t.amounts[i].received
			continue
		}
		if t.accounts.Len() == t.limit {
			t.spill()
		}
		t.accounts.Insert(key, t.amounts[i])
	}
	t.waiting = 0
}

func (t *talkers) spill() {
	var addr []byte
	for p := range t.accounts.End() {
		addr = t.accounts.Key(p).Append(addr[:0])
		a := t.accounts.At(p)
		if a.sent > 0 {
			t.src.Add(addr, a.sent)
		}
		if a.received > 0 {
			t.dst.Add(addr, a.received)
		}
	}
	t.accounts.Reset()
}

func (t *talkers) sums() (src, dst *summary.Keys) {
	t.settle()
	t.spill()
	return t.src, t.dst
}

func (t *talkers) top() (src, dst Top) {
	t.settle()
	if t.src.Len()+t.dst.Len() == 0 { // nothing has spilt, so the accounts have all
		sent := t.amountsOf(func(a *account) uint64 { return a.sent })
		received := t.amountsOf(func(a *account) uint64 { return a.received })
		return rank(sent, 0), rank(received, 0)
	}
	sent, received := t.sums()
	return rank(sent.All(), sent.Floor()), rank(received.All(), received.Floor())
}

func (t *talkers) amountsOf(side func(*account) uint64) iter.Seq2[string, precision.Range] {
	return func(yield func(string, precision.Range) bool) {
		for p := range t.accounts.End() {
			bytes := side(t.accounts.At(p))
			if bytes > 0 && !yield(t.accounts.Key(p).String(), precision.Exactly(bytes)) {
				return
			}
		}
	}
}
