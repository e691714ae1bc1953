package ruleset

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Limits on the recorded events that wait for their tick, which is for about a second.
// An event counts once for each file that it goes to.
const (
	MaxWaiting      = 1 << 18
	MaxWaitingBytes = 64 << 20
)

// ErrFull refuses events that would pass one of those limits.
var ErrFull = errors.New("the site has taken all the events that it can in this second; send again in a moment")

var errTimed = errors.New("it has a time, but the node gives an event the time at which it arrives; leave it out")

// Records holds applications' events until their second ends. It is safe for concurrent use.
type Records struct {
	Now func() time.Time

	mu      sync.Mutex
	waiting []record // by time
	bytes   int
	last    event.Time // given to an event, or taken
}

type record struct {
	event.Event
	file  uint64
	set   *Set // whose files were offered the event
	bytes int
}

// Add takes all the events or none. Each gets the time of day, and a later one
// than the event before it, so a SEQ sees them in the order in which they were sent.
func (r *Records) Add(set *Set, site dht.Site, events []*treelinev1.Event) error {
	if len(events) > api.MaxEvents {
		return fmt.Errorf("%d events are over the limit of %d in one call; send fewer at once", len(events), api.MaxEvents)
	}
	var records []record
	bytes := 0
	for i, m := range events {
		size := proto.Size(m)
		err := set.admit(site, m, func(f *File, ev event.Event) {
			ev.Time = event.Time(i + 1)
			records, bytes = append(records, record{ev, f.Hash, set, size}), bytes+size
		})
		if err != nil && len(events) > 1 {
			return fmt.Errorf("event %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting)+len(records) > MaxWaiting || r.bytes+bytes > MaxWaitingBytes {
		return ErrFull
	}
	start := max(r.last, event.At(r.Now()))
	for i := range records {
		records[i].Time += start
	}
	r.waiting, r.bytes, r.last = append(r.waiting, records...), r.bytes+bytes, start+event.Time(len(events))
	return nil
}

// admit calls take for each file that declares an event's type.
func (s *Set) admit(site dht.Site, m *treelinev1.Event, take func(*File, event.Event)) error {
	if m.GetTime() != nil {
		return errTimed
	}
	fields, taken := map[string]any{}, false
	for _, f := range m.GetFields() {
		if _, twice := fields[f.GetName()]; twice {
			return fmt.Errorf("it has the field %.64q twice; keep one", f.GetName())
		}
		fields[f.GetName()] = api.FieldValue(f)
	}
	for _, f := range s.Files {
		t := f.Program.Type(m.GetType())
		if t == nil || t.Origin != event.Declared {
			continue
		}
		ev, err := t.FromMap(0, fields)
		if err != nil {
			return fmt.Errorf("for the rules %s: %w", f.Name, err)
		}
		if place := ev.Place(); place != "" && place != string(site) {
			return fmt.Errorf("it names the site %q, but this node is %s; leave the site out, or ask that site's node", place, site)
		}
		ev.Fields[t.Place] = event.TextOf(string(site))
		take(f, t.New(0, ev.Fields))
		taken = true
	}
	if !taken {
		return s.undeclared(m.GetType())
	}
	return nil
}

func (s *Set) undeclared(name string) error {
	var declared []string
	for _, f := range s.Files {
		for _, t := range f.Program.Types {
			if t.Origin == event.Declared && !slices.Contains(declared, t.Name) {
				declared = append(declared, t.Name)
			}
		}
	}
	advice := "apply a file with an EVENT statement for it"
	if name = fmt.Sprintf("%.64s", name); len(declared) > 0 {
		advice = spelling.SuggestAnyCase(name, declared)
	}
	return fmt.Errorf("no rules declare the type %q; %s", name, advice)
}

// Clear drops what is waiting, as is needed when the clock has been set.
func (r *Records) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting, r.bytes, r.last = nil, 0, 0
}

// passedOver reports whether some records came before a file was there to take them.
func passedOver(records []record, f *File) bool {
	var checked *Set
	for i := range records {
		if set := records[i].set; set != checked {
			if then := set.Find(f.Name); then == nil || then.Hash != f.Hash {
				return true
			}
			checked = set
		}
	}
	return false
}

func (r *Records) takeThrough(end event.Time) (taken []record) {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	count := 0
	for ; count < len(r.waiting) && r.waiting[count].Time <= end; count++ {
		r.bytes -= r.waiting[count].bytes
	}
	taken, r.waiting, r.last = r.waiting[:count], slices.Clone(r.waiting[count:]), max(r.last, end)
	return taken
}
