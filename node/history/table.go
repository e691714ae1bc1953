package history

import (
	"cmp"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/api/peerv1"
)

type recordID struct {
	kind string
	id   uint64
}

// A table has the records that a node holds. It is safe for concurrent use.
type table struct {
	mu      sync.Mutex
	records map[recordID]*peerv1.Record
}

func (t *table) put(r *peerv1.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.records == nil {
		t.records = map[recordID]*peerv1.Record{}
	}
	id := recordID{r.GetStamp().GetKind(), r.GetStamp().GetId()}
	if r.GetStamp().GetVersion() >= t.records[id].GetStamp().GetVersion() {
		t.records[id] = r
	}
}

func (t *table) list(request *peerv1.ListRequest) *peerv1.ListResponse {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []*peerv1.Record
	for id, r := range t.records {
		wanted := request.Id == nil || request.GetId() == id.id
		ended := r.GetEnd() != 0 && r.GetEnd() < request.GetSince()
		if id.kind == request.GetKind() && r.GetBegin() <= request.GetUntil() && !ended && wanted {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *peerv1.Record) int { return cmp.Compare(b.GetBegin(), a.GetBegin()) })
	limit := int(cmp.Or(request.GetLimit(), MaxListed))
	return &peerv1.ListResponse{Records: found[:min(len(found), limit)], More: len(found) > limit}
}
