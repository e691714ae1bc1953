package incident

import (
	"context"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history"
)

// format is that of a stored incident. One of a later format is left alone.
const format = 1

// Records is where incidents are kept. A node's history.Keeper is one.
type Records interface {
	Put(history.Record) error
	List(ctx context.Context, kind string, since, until time.Time, limit int) history.Listing
	Find(ctx context.Context, kind, id string) history.Listing
}

func recordOf(v Version, m mask.Mask) history.Record {
	i := masked(v.Incident, m)
	r := history.Record{
		Kind: history.Incidents, ID: i.GetId(), Version: v.Number, Begin: i.GetBegan().AsTime(),
		Body: &peerv1.StoredIncident{Format: format, Incident: i, FilterBits: filterBits(i)},
	}
	if !isOpen(i) {
		r.End = overBy(i).Time()
	}
	return r
}

func versionsOf(listing history.Listing) (versions []Version) {
	for _, r := range listing.Records {
		stored, ok := r.Body.(*peerv1.StoredIncident)
		if !ok || stored.GetFormat() != format {
			continue
		}
		i := stored.GetIncident()
		if filterBits(i) != stored.GetFilterBits() { // a mask has widened them since, and may be lifted again
			i.Filters, i.Blackhole = nil, nil
		}
		versions = append(versions, Version{i, r.Version})
	}
	return versions
}

// filterBits adds up the lengths of the prefixes that a script may act on.
func filterBits(i *Incident) (sum uint32) {
	texts := []string{i.GetBlackhole()}
	for _, f := range i.GetFilters() {
		texts = append(texts, f.GetDst(), f.GetSrc())
	}
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			sum += uint32(prefix.Bits())
		}
	}
	return sum
}
