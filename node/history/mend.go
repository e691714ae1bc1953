package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

// Mending keeps two copies of everything. Whoever holds a topic's rows, or any records, makes an offer to
// each of their keepers that is new, has restarted, or has missed a copy. The offer names the ticks or the
// versions; the keeper says which it lacks, and is sent those. So the past follows the rank, from
// however far down it is held, and both sides of a partition end with all. In calm nothing is sent.

const (
	// MendRate is the most bytes a second that a node sends to mend, or fetches to fill, before compression.
	MendRate  = 128 << 10
	mendBatch = 64 << 10
	// patience lets a restart pass before a stand-in is sent a whole past, and the usual copies settle.
	patience = (Settling + computing) * time.Second

	offeredSeconds = 24 * 3600
	offeredStamps  = 1000
)

var errNoKeeper = errors.New("it is no longer a keeper")

// mend pays debts until ctx is done, each some time after it arose.
func (k *Keeper) mend(
	ctx context.Context, d *debts, wait time.Duration,
	held func() []aggregate.Topic, pay func(context.Context, *debt) error,
) {
	for now := range every(ctx, time.Second/4) {
		d.review(k.Overlay.Snapshot(), held, now.Add(wait))
		for _, owed := range d.due(now) {
			err := pay(ctx, owed)
			if err != nil {
				k.Log.Debug("history was not copied", "site", owed.site, "cause", err)
			}
			d.settle(owed, err, time.Now())
		}
	}
}

// offerRecords sends a keeper the records that it lacks, the latest first.
func (k *Keeper) offerRecords(ctx context.Context, owed *debt) error {
	held := k.table().find(func(e entry) bool { return e.arrival >= owed.since })
	slices.SortFunc(held, latestFirst)
	for records := range slices.Chunk(held, offeredStamps) {
		offer := &peerv1.OfferRequest{}
		for _, r := range records {
			offer.Stamps = append(offer.Stamps, r.GetStamp())
		}
		reply, err := k.offer(ctx, owed, offer)
		if err != nil {
			return err
		}
		var wanted []*peerv1.Record
		for _, place := range reply.GetStamps() {
			if int(place) < len(records) {
				wanted = append(wanted, records[place])
			}
		}
		for batch := range batches(wanted, mendBatch, sizeOf) {
			if err := k.deliver(ctx, owed, &peerv1.KeepRequest{Records: batch}); err != nil {
				return err
			}
		}
	}
	return nil
}

// offerRows sends a keeper the rows that it lacks, by the day and the latest first.
func (k *Keeper) offerRows(ctx context.Context, owed *debt) error {
	if k.policy().Unsure {
		return errUnsure // the copies would lack their keys for good
	}
	if err := k.Store.Flush(); err != nil {
		k.Log.Debug("history cannot be written", "cause", err)
	}
	oldest := max(owed.since, k.Store.oldest())
	for to := k.Overlay.Now().Unix() - computing; to > oldest; to -= offeredSeconds {
		held, err := k.Store.runs(owed.topic, max(oldest, to-offeredSeconds), to)
		if err != nil {
			return err
		}
		if len(held) == 0 {
			continue
		}
		offer := &peerv1.OfferRequest{Metric: owed.topic.Metric, Zone: string(owed.topic.Zone), Runs: held.encode(0)}
		reply, err := k.offer(ctx, owed, offer)
		if err != nil {
			return err
		}
		if err := k.Store.supply(owed.topic, decodeRuns(reply.GetRuns(), 0), func(step int64, rows []*Row) error {
			rows = k.masked(rows, owed.topic.Metric, reply.GetMask())
			return k.deliver(ctx, owed, &peerv1.KeepRequest{Rows: rows, Step: step})
		}); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) offer(ctx context.Context, owed *debt, offer *peerv1.OfferRequest) (*peerv1.OfferResponse, error) {
	client, err := k.awaitTurn(ctx, owed, offer)
	if err != nil {
		return nil, err
	}
	return client.Offer(ctx, offer)
}

func (k *Keeper) deliver(ctx context.Context, owed *debt, request *peerv1.KeepRequest) error {
	client, err := k.awaitTurn(ctx, owed, request)
	if err != nil {
		return err
	}
	_, err = client.Keep(ctx, request, compressed)
	return err
}

// awaitTurn waits until the rate allows a message, and gives a client that suits a slow link.
func (k *Keeper) awaitTurn(ctx context.Context, owed *debt, m proto.Message) (peerv1.PeerClient, error) {
	size := proto.Size(m)
	if err := k.spend(ctx, size); err != nil {
		return nil, err
	}
	if !slices.Contains(keepersOf(k.Overlay.Snapshot(), owed.topic), owed.site) {
		return nil, errNoKeeper
	}
	k.sent.Add(uint64(size))
	return peerv1.NewPeerClient(k.Peers.To(owed.site).Within(readTimeout)), nil
}

// spend waits until so many bytes are within MendRate.
func (k *Keeper) spend(ctx context.Context, size int) error {
	for ; size > 0; size -= mendBatch {
		if err := k.pace.WaitN(ctx, min(size, mendBatch)); err != nil {
			return err
		}
	}
	return nil
}

var errUnsure = status.Error(codes.Unavailable, "the node does not know the cluster's mask yet")

// Wanted tells a holder which part of its offer this node lacks.
func (k *Keeper) Wanted(offer *peerv1.OfferRequest) (*peerv1.OfferResponse, error) {
	reply := &peerv1.OfferResponse{Stamps: k.table().lacks(offer.GetStamps())}
	offered := decodeRuns(offer.GetRuns(), 0)
	if len(offered) == 0 {
		return reply, nil
	}
	if k.policy().Unsure {
		return nil, errUnsure
	}
	topic := aggregate.Topic{Metric: offer.GetMetric(), Zone: dht.Vertex(offer.GetZone())}
	wanted, err := k.Store.lacks(topic, offered)
	reply.Runs, reply.Mask = wanted.encode(0), encodeMask(k.Metrics.Current().MaskOf(topic.Metric))
	return reply, err
}
