package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// Limits on records.
const (
	MaxRecordBytes = 64 << 10 // of one's body
	MaxListed      = 10_000
	maxListedBytes = 8 << 20
	// listers is how many sites a listing asks. Those after the keepers may have been keepers a moment ago.
	listers = 4
)

// Incidents is the kind of the records that hold incidents.
const Incidents = "incidents"

// recordTopic is the one whose keepers also keep the records.
var recordTopic = aggregate.Topic{Metric: builtin.Traffic, Zone: dht.Root}

// A Record is a small thing that the cluster remembers, such as an incident.
type Record struct {
	Kind string
	// ID tells it from others of its kind. Only a hash of it is kept, so a listed record has none.
	ID string
	// Of two records with one ID, the higher Version stands.
	Version uint64
	// End is zero while it lasts.
	Begin, End time.Time
	// Body has the cluster's mask applied to every text in it, also one that is set later.
	Body proto.Message
}

// A Listing is what the keepers have of a period.
type Listing struct {
	Records []Record   // those that began last come first
	More    bool       // earlier ones were left out for the limit
	Unheard []dht.Site // keepers that could not be asked, and may have more
}

// Put has a record kept. It never waits for a disk or a peer: this node lists the record at once, and
// its disk and the keepers have it within moments, or as soon as they can be reached.
func (k *Keeper) Put(r Record) error {
	body, err := anypb.New(r.Body)
	if err != nil {
		return err
	}
	kept := &peerv1.Record{
		Stamp: &peerv1.Stamp{Kind: r.Kind, Id: xxhash.Sum64String(r.ID), Version: r.Version},
		Begin: r.Begin.Unix(), Body: body,
	}
	if !r.End.IsZero() {
		kept.End = r.End.Unix()
	}
	return k.keepRecords(kept)
}

// keepRecords takes all or none, and sees to it that the keepers have them too.
func (k *Keeper) keepRecords(records ...*peerv1.Record) error {
	const longestKind = 2 * dht.MaxNameLength
	for _, r := range records {
		if size := len(r.GetBody().GetValue()); size > MaxRecordBytes {
			return fmt.Errorf("a record of %d bytes is over the limit of %d", size, MaxRecordBytes)
		}
		if kind := r.GetStamp().GetKind(); kind == "" || len(kind) > longestKind {
			return fmt.Errorf("a record has the bad kind %.40q", kind)
		}
	}
	if arrival := k.table().put(records...); arrival > 0 {
		k.recordDebts.owe(recordTopic, arrival)
	}
	return nil
}

// List gives the records of a kind that reach into a period, up to a limit. With 0 that is MaxListed.
func (k *Keeper) List(ctx context.Context, kind string, since, until time.Time, limit int) Listing {
	return k.list(ctx, &peerv1.ListRequest{Kind: kind, Since: since.Unix(), Until: until.Unix(), Limit: uint32(limit)})
}

// Find lists the record that has an ID, if there is one.
func (k *Keeper) Find(ctx context.Context, kind, id string) Listing {
	return k.list(ctx, &peerv1.ListRequest{Kind: kind, Until: math.MaxInt64, Id: new(xxhash.Sum64String(id))})
}

func (k *Keeper) list(ctx context.Context, request *peerv1.ListRequest) Listing {
	known := k.Overlay.Snapshot()
	replies := k.askListers(ctx, firstOf(keeperView(known), recordTopic, listers), request)
	replies[known.Site] = k.Held(request)

	united := unite(slices.Collect(maps.Values(replies)), request)
	listing, inForce := Listing{More: united.GetMore()}, k.policy().InForce()
	for _, kept := range united.GetRecords() {
		body, err := concealRecord(kept, inForce).GetBody().UnmarshalNew()
		if err != nil {
			continue // a later release's
		}
		stamp := kept.GetStamp()
		r := Record{Kind: stamp.GetKind(), Version: stamp.GetVersion(), Begin: time.Unix(kept.GetBegin(), 0), Body: body}
		if kept.GetEnd() != 0 {
			r.End = time.Unix(kept.GetEnd(), 0)
		}
		listing.Records = append(listing.Records, r)
	}
	// A keeper that is down may have what its stand-in never got.
	allUp := known.View
	allUp.Down, allUp.Declined = nil, known.Declined
	keepers := slices.Concat(firstOf(allUp, recordTopic, keepersOfZone), keepersOf(known, recordTopic))
	listing.Unheard = slices.DeleteFunc(dht.NewSet(keepers...), func(site dht.Site) bool { return replies[site] != nil })
	return listing
}

// askListers gives the replies of the other sites that answer.
func (k *Keeper) askListers(
	ctx context.Context, sites []dht.Site, request *peerv1.ListRequest,
) map[dht.Site]*peerv1.ListResponse {
	replies := map[dht.Site]*peerv1.ListResponse{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, site := range sites {
		if site == k.Overlay.Snapshot().Site {
			continue
		}
		calls.Go(func() {
			client := peerv1.NewPeerClient(k.Peers.To(site))
			reply, err := client.ListRecords(ctx, request, compressed, grpc.MaxCallRecvMsgSize(maxRecalled))
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[site] = reply
			}
		})
	}
	calls.Wait()
	return replies
}

// Held gives a reader the records that this node has.
func (k *Keeper) Held(request *peerv1.ListRequest) *peerv1.ListResponse {
	found := k.table().find(func(e entry) bool {
		wanted := request.Id == nil || request.GetId() == e.GetStamp().GetId()
		during := e.GetBegin() <= request.GetUntil() && endOfRecord(e.Record) >= request.GetSince()
		return wanted && during && isWithin(e.GetStamp().GetKind(), request.GetKind())
	})
	if request.GetZone() != "" {
		found = withEventsOf(found, request)
	}
	return cut(found, request)
}

// unite gives the latest version of each record, as far back as all replies reach.
func unite(replies []*peerv1.ListResponse, request *peerv1.ListRequest) *peerv1.ListResponse {
	latest := map[recordID]*peerv1.Record{}
	var edges []*peerv1.Record // after which a reply has left some out
	for _, reply := range replies {
		records := reply.GetRecords()
		for _, r := range records {
			if held := latest[idOf(r.GetStamp())]; held == nil || supersedes(r, held) {
				latest[idOf(r.GetStamp())] = r
			}
		}
		if reply.GetMore() && len(records) > 0 {
			edges = append(edges, records[len(records)-1])
		}
	}
	records := slices.DeleteFunc(slices.Collect(maps.Values(latest)), func(r *peerv1.Record) bool {
		return slices.ContainsFunc(edges, func(edge *peerv1.Record) bool { return latestFirst(r, edge) > 0 })
	})
	united := cut(records, request)
	united.More = united.GetMore() || len(edges) > 0
	return united
}

// cut puts records in order, and keeps those that fit one reply.
func cut(records []*peerv1.Record, request *peerv1.ListRequest) *peerv1.ListResponse {
	slices.SortFunc(records, latestFirst)
	most := min(len(records), int(cmp.Or(request.GetLimit(), MaxListed)), MaxListed)
	for fitting := range batches(records[:most], maxListedBytes, sizeOf) {
		return &peerv1.ListResponse{Records: fitting, More: len(fitting) < len(records)}
	}
	return &peerv1.ListResponse{}
}

func latestFirst(a, b *peerv1.Record) int {
	return cmp.Or(cmp.Compare(b.GetBegin(), a.GetBegin()), cmp.Compare(a.GetStamp().GetId(), b.GetStamp().GetId()))
}

func endOfRecord(r *peerv1.Record) int64 { return cmp.Or(r.GetEnd(), math.MaxInt64) }
