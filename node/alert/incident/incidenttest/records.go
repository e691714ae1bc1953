// Package incidenttest stands in for the keepers of history, in tests that run in virtual time.
package incidenttest

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/node/history"
)

// Records keeps the records of one kind in memory. It is safe for concurrent use.
type Records struct {
	mu   sync.Mutex
	byID map[string]history.Record
}

// Put keeps the later of two versions.
func (r *Records) Put(record history.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID == nil {
		r.byID = map[string]history.Record{}
	}
	if record.Version > r.byID[record.ID].Version {
		r.byID[record.ID] = record
	}
	return nil
}

// List gives those that reach into a period.
func (r *Records) List(_ context.Context, _ string, since, until time.Time, _ int) history.Listing {
	return r.pick(func(record history.Record) bool {
		return !record.Begin.After(until) && (record.End.IsZero() || !record.End.Before(since))
	})
}

// Find gives the one with an ID.
func (r *Records) Find(_ context.Context, _, id string) history.Listing {
	return r.pick(func(record history.Record) bool { return record.ID == id })
}

func (r *Records) pick(wanted func(history.Record) bool) (listing history.Listing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.byID {
		if wanted(record) {
			record.Body = proto.Clone(record.Body)
			listing.Records = append(listing.Records, record)
		}
	}
	return listing
}
