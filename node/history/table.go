package history

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/config/mask"
)

// recordOverhead is what a record takes in memory besides its bytes. It also bounds their number.
const recordOverhead = 320

type recordID struct {
	kind string
	id   uint64
}

func idOf(s *peerv1.Stamp) recordID { return recordID{s.GetKind(), s.GetId()} }

// An entry is a record in a table. Records are shared, so nothing changes one.
type entry struct {
	*peerv1.Record
	arrival int64 // counts the records that the table has taken
	size    int64
}

// A table has the records that a node holds, within a limit. It is safe for concurrent use.
type table struct {
	limit int64 // in bytes

	mu       sync.Mutex
	entries  map[recordID]entry
	sizes    map[string]int64 // by kind
	size     int64
	arrivals int64
	mask     mask.Mask
	unsaved  map[recordID]bool // changed or dropped
}

func newTable(limit int64) *table {
	return &table{limit: limit, entries: map[recordID]entry{}, sizes: map[string]int64{}, unsaved: map[recordID]bool{}}
}

// put takes the records that are new, or of a later version. It returns the arrival of the first, or 0.
func (t *table) put(records ...*peerv1.Record) (arrival int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range records {
		held, has := t.entries[idOf(r.GetStamp())]
		if has && !supersedes(r, held.Record) {
			continue
		}
		t.arrivals++
		arrival = cmp.Or(arrival, t.arrivals)
		t.set(concealRecord(r, t.mask), t.arrivals)
	}
	for t.size > t.limit {
		t.dropOldest()
	}
	return arrival
}

// supersedes orders the versions of a record. Two writers may have given one number, so all
// nodes then prefer the same body.
func supersedes(a, b *peerv1.Record) bool {
	return cmp.Or(
		cmp.Compare(a.GetStamp().GetVersion(), b.GetStamp().GetVersion()),
		bytes.Compare(a.GetBody().GetValue(), b.GetBody().GetValue()),
	) > 0
}

func (t *table) set(r *peerv1.Record, arrival int64) {
	id, size := idOf(r.GetStamp()), int64(proto.Size(r)+recordOverhead)
	t.drop(id)
	t.entries[id] = entry{r, arrival, size}
	t.sizes[id.kind] += size
	t.size += size
}

func (t *table) drop(id recordID) {
	size := t.entries[id].size
	delete(t.entries, id)
	t.sizes[id.kind] -= size
	if t.sizes[id.kind] == 0 {
		delete(t.sizes, id.kind)
	}
	t.size -= size
	t.unsaved[id] = true
}

// dropOldest frees a little of the largest kind, so that a noisy file of rules costs only
// its own events. Incidents go only once they take half of the room.
func (t *table) dropOldest() {
	kind := Incidents
	if t.sizes[kind] <= t.limit/2 {
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(t.sizes)), func(k string) bool { return k == Incidents })
		kind = slices.MaxFunc(others, func(a, b string) int { return cmp.Compare(t.sizes[a], t.sizes[b]) })
	}
	var records []*peerv1.Record
	for id, e := range t.entries {
		if id.kind == kind {
			records = append(records, e.Record)
		}
	}
	slices.SortFunc(records, func(a, b *peerv1.Record) int {
		return cmp.Or(cmp.Compare(endOfRecord(a), endOfRecord(b)), latestFirst(b, a))
	})
	enough := t.size - t.limit/64
	for _, r := range records {
		if t.size > enough {
			t.drop(idOf(r.GetStamp()))
		}
	}
}

// obey applies a mask to all records, and to those that come.
func (t *table) obey(m mask.Mask) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mask = m
	for _, e := range slices.Collect(maps.Values(t.entries)) {
		if concealed := concealRecord(e.Record, m); concealed != e.Record {
			t.set(concealed, e.arrival)
		}
	}
}

// find gives the records for which a function holds, in no order.
func (t *table) find(wanted func(entry) bool) (found []*peerv1.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.entries {
		if wanted(e) {
			found = append(found, e.Record)
		}
	}
	return found
}

// lacks gives the places of the stamps whose versions are later than the table's.
func (t *table) lacks(stamps []*peerv1.Stamp) (places []uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, s := range stamps {
		if held, has := t.entries[idOf(s)]; !has || held.GetStamp().GetVersion() < s.GetVersion() {
			places = append(places, uint32(i))
		}
	}
	return places
}

// takeUnsaved gives what has changed since it was last called, or all. A dropped record is nil.
func (t *table) takeUnsaved(all bool) map[recordID]*peerv1.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes := map[recordID]*peerv1.Record{}
	for id := range t.unsaved {
		changes[id] = t.entries[id].Record
	}
	clear(t.unsaved)
	if all {
		for id, e := range t.entries {
			changes[id] = e.Record
		}
	}
	return changes
}

// isWithin reports whether a kind is another, or lies beneath it.
func isWithin(kind, other string) bool {
	rest, found := strings.CutPrefix(kind, other)
	return found && (rest == "" || rest[0] == '/')
}
