package history

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

// Limits on records.
const (
	MaxRecordBytes = 64 << 10 // of one's body
	MaxListed      = 10_000
)

// Incidents is the kind of the records that hold incidents.
const Incidents = "incidents"

// A Record is a small thing that the cluster remembers, such as an incident.
type Record struct {
	Kind string
	// ID tells it from others of its kind. Only a hash of it is kept, so a listed record has none.
	ID string
	// Of two records with one ID, the higher Version stands.
	Version uint64
	// End is zero while it lasts.
	Begin, End time.Time
	// Body must obey the cluster's mask. If a coarser one is set later, it is applied to every text in Body.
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
	if size := len(body.GetValue()); size > MaxRecordBytes {
		return fmt.Errorf("a record of %d bytes is over the limit of %d", size, MaxRecordBytes)
	}
	kept := &peerv1.Record{
		Stamp: &peerv1.Stamp{Kind: r.Kind, Id: xxhash.Sum64String(r.ID), Version: r.Version},
		Begin: r.Begin.Unix(), Body: body,
	}
	if !r.End.IsZero() {
		kept.End = r.End.Unix()
	}
	k.records.put(kept)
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

func (k *Keeper) list(_ context.Context, request *peerv1.ListRequest) Listing {
	kind, held := request.GetKind(), k.Held(request)
	listing := Listing{More: held.GetMore()}
	for _, kept := range held.GetRecords() {
		body, err := kept.GetBody().UnmarshalNew()
		if err != nil {
			continue
		}
		r := Record{Kind: kind, Version: kept.GetStamp().GetVersion(), Begin: time.Unix(kept.GetBegin(), 0), Body: body}
		if kept.GetEnd() != 0 {
			r.End = time.Unix(kept.GetEnd(), 0)
		}
		listing.Records = append(listing.Records, r)
	}
	return listing
}

// Held gives a reader the records that this node has.
func (k *Keeper) Held(request *peerv1.ListRequest) *peerv1.ListResponse {
	return k.records.list(request)
}
