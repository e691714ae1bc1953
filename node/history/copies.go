package history

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

const (
	// A zone's second keeper is sent one row for each CopyStep, with copiedKeys of its keys.
	copiedKeys = 10
	// maxCopies is the most that wait to be sent. More are dropped.
	maxCopies = 1024
)

// copies makes the rows that second keepers get, each once its step is over.
type copies struct {
	open  map[aggregate.Topic]*draft
	ready []*draft
}

// A draft has the rows of one step. They are merged only when it is sent, off the engine's goroutine.
type draft struct {
	rows []*Row
	end  int64
}

func (c *copies) add(r *Row) {
	topic, tick := topicOf(r), tickOf(r)
	if d := c.open[topic]; d != nil && (tick >= d.end || r.GetUnbrokenSince() == tick) {
		c.close(topic)
	}
	if c.open == nil {
		c.open = map[aggregate.Topic]*draft{}
	}
	if c.open[topic] == nil {
		c.open[topic] = &draft{end: tick - tick%CopyStep + CopyStep}
	}
	d := c.open[topic]
	d.rows = append(d.rows, r)
	if tick+everyOf(r) >= d.end {
		c.close(topic)
	}
}

func (c *copies) close(topic aggregate.Topic) {
	if len(c.ready) < maxCopies {
		c.ready = append(c.ready, c.open[topic])
	}
	delete(c.open, topic)
}

// take gives the steps that are over, with those whose last ticks never came.
func (c *copies) take(now int64) []*draft {
	for topic, d := range c.open {
		if d.end+computing <= now {
			c.close(topic)
		}
	}
	ready := c.ready
	c.ready = nil
	return ready
}

func (d *draft) row() *Row {
	s := stepOf(d.rows[0])
	for _, r := range d.rows[1:] {
		s.add(r, summaryOf(r))
	}
	return s.row(copiedKeys)
}

// sendCopies ends with the steps that are not over, so that a node which is stopped leaves no peak to its disk alone.
func (k *Keeper) sendCopies(ctx context.Context) {
	var sending sync.WaitGroup
	for range every(ctx, flushInterval) {
		for to, rows := range k.addressCopies(ctx, k.Overlay.Now()) {
			sending.Go(func() { k.send(ctx, to, rows) })
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second/2)
	defer cancel()
	for to, rows := range k.addressCopies(last, k.Overlay.Now().Add(time.Minute)) {
		sending.Go(func() { k.send(last, to, rows) })
	}
	sending.Wait()
}

// addressCopies takes the copies that are due at a time, and groups them by their second keeper.
func (k *Keeper) addressCopies(ctx context.Context, now time.Time) map[dht.Site][]*Row {
	k.mu.Lock()
	drafts := k.copies.take(now.Unix())
	k.tracker.Forget(now.Add(-2 * aggregate.MaxEvery).Unix())
	k.mu.Unlock()

	known, shared := k.Overlay.Snapshot(), map[string]uint64{}
	addressed := map[dht.Site][]*Row{}
	for _, d := range drafts {
		row := d.row()
		topic := topicOf(row)
		others := slices.DeleteFunc(keepersOf(known, topic), func(site dht.Site) bool { return site == known.Site })
		if len(others) == 0 {
			continue
		}
		if len(row.GetAnswer().GetTop())+len(row.GetSummary().GetKeys()) > 0 {
			if _, asked := shared[topic.Metric]; !asked {
				shared[topic.Metric] = k.sharedSpec(ctx, topic.Metric)
			}
			if shared[topic.Metric] != specOf(row) {
				k.rowDebts.owe(topic, tickOf(row)) // an offer learns the keeper's mask
				continue
			}
		}
		addressed[others[0]] = append(addressed[others[0]], row)
	}
	return addressed
}

// sharedSpec gives the hash of the spec under which a peer reports a metric to this node. It is 0 if
// none does. This node may then be the one that has not heard of a mask, and so it keeps its keys to itself.
func (k *Keeper) sharedSpec(ctx context.Context, metric string) uint64 {
	self := k.Overlay.Snapshot().Site
	children, spec, _ := k.Overlay.Children(ctx, metric) // a node that is stopping has none
	if !slices.ContainsFunc(children, func(c aggregate.Child) bool { return c.Host != self }) {
		return 0
	}
	return spec
}

// send tries once, and leaves the rest to mending.
func (k *Keeper) send(ctx context.Context, to dht.Site, rows []*Row) {
	request := &peerv1.KeepRequest{Rows: rows}
	if _, err := peerv1.NewPeerClient(k.Peers.To(to)).Keep(ctx, request, compressed); err != nil {
		k.Log.Debug("history was not copied", "site", to, "cause", err)
		for _, row := range rows {
			k.rowDebts.owe(topicOf(row), tickOf(row))
		}
		return
	}
	k.sent.Add(uint64(proto.Size(request)))
}
