package history

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// eventKind has a kind of record beneath it for each file of rules.
const eventKind = "events"

const (
	// A file of rules may have eventBurst bytes of events kept at once, and eventRate a second for long.
	eventRate, eventBurst = 2 << 10, 1 << 20
	// maxDerived is the most ticks that wait to be kept.
	maxDerived = 1024
	// gapLease is for how many seconds a gap counts as lasting, unless its host says more.
	gapLease = 600
	// startTime is how many seconds after its start a node may be the first to host a file of rules.
	startTime = 120
)

// A chronicle makes records of what one file of rules derives at the root, which is all.
// A tick without events costs nothing.
type chronicle struct {
	rules  string
	gaps   catalog.Gaps
	noted  *treelinev1.Gap // the last that has a record
	leased aggregate.Tick  // until which that says that it lasts
	budget *rate.Limiter
}

// A downtime is the time before this run of the node, since the last answer of an earlier one.
type downtime struct{ after, until aggregate.Tick }

func (k *Keeper) keepEvents(ctx context.Context, down downtime) {
	chronicles := map[string]*chronicle{}
	keep := func() {
		k.mu.Lock()
		answers := k.derived
		k.derived = nil
		k.mu.Unlock()
		for _, answer := range answers {
			if chronicles[answer.Rules] == nil {
				k.noteDowntime(ctx, down, answer)
			}
			k.keepTick(chronicles, answer)
		}
		k.retire(chronicles, aggregate.Tick(k.Overlay.Now().Unix()))
	}
	for range every(ctx, time.Second/2) {
		keep()
	}
	keep()
}

// noteDowntime takes a host's first answer for a file of rules. If the node has just started, all others may have
// been down with it, and then nobody has noted that gap.
func (k *Keeper) noteDowntime(ctx context.Context, down downtime, first *aggregate.Answer) {
	if down.after == 0 || first.Tick <= down.after+1 || first.Tick > down.until+startTime {
		return
	}
	c := newChronicle(first.Rules, first.Tick)
	r := c.downtime(down.after, first.Host)
	if !spans(k.List(ctx, c.kind(), r.End, r.End, 0).Records, down.after+2*computing) {
		k.putEvents([]Record{r})
	}
}

// spans reports whether any record is of a gap that began by a tick.
func spans(records []Record, tick aggregate.Tick) bool {
	return slices.ContainsFunc(records, func(r Record) bool {
		kept, _ := r.Body.(*peerv1.Events)
		return kept.GetTick().GetGap() != nil && !r.Begin.After(tick.Time())
	})
}

func (k *Keeper) keepTick(chronicles map[string]*chronicle, answer *aggregate.Answer) {
	file := k.Rules.Current().Find(answer.Rules)
	if file == nil || file.Hash != answer.Spec {
		return
	}
	if chronicles[file.Name] == nil {
		chronicles[file.Name] = newChronicle(file.Name, answer.Tick)
	}
	k.putEvents(chronicles[file.Name].records(file, answer))
}

// retire ends the chronicles that have had no tick of late. Another host has those now, or the rules are gone.
func (k *Keeper) retire(chronicles map[string]*chronicle, now aggregate.Tick) {
	for name, c := range chronicles {
		if c.gaps.Last+2*computing < now {
			k.putEvents(c.end())
			delete(chronicles, name)
		}
	}
}

func (k *Keeper) putEvents(records []Record) {
	for _, r := range records {
		if err := k.Put(r); err != nil {
			k.Log.Warn("events were not kept", "kind", r.Kind, "cause", err)
		}
	}
}

func newChronicle(rules string, first aggregate.Tick) *chronicle {
	return &chronicle{rules: rules, gaps: catalog.Gaps{Last: first - 1}, budget: rate.NewLimiter(eventRate, eventBurst)}
}

func (c *chronicle) kind() string { return eventKind + "/" + c.rules }

// records gives one for a tick's events, if it has any, and one for a gap that begins, ends or has lasted long.
func (c *chronicle) records(file *catalog.File, answer *aggregate.Answer) (records []Record) {
	tick, now := file.Describe(answer), answer.Tick.Time()
	c.gaps.Recall(answer.Onset)
	if gap := c.gaps.At(tick); gap != nil && (gap != c.noted || answer.Tick >= c.leased) {
		records = append(records, c.note(gap))
	}
	if len(tick.GetEvents()) == 0 {
		return records
	}
	coverage := tick.GetCoverage()
	coverage.Missing = coverage.Missing[:min(len(coverage.Missing), MaxMissing)]
	id := fmt.Sprint(answer.Tick, " ", answer.Host) // each side of a partition has a host, with events of its own
	return append(records, Record{Kind: c.kind(), ID: id, Begin: now, End: now, Body: c.afford(file, tick, now)})
}

// downtime gives the gap from a host's last answer before a restart to the chronicle's beginning.
func (c *chronicle) downtime(after aggregate.Tick, host dht.Site) Record {
	cause := fmt.Sprintf("%s was down, and no other node has told of that time", host)
	r := c.note(&treelinev1.Gap{After: timeOf(int64(after)), Through: timeOf(int64(c.gaps.Last)), Cause: cause})
	r.ID += " down" // so that it replaces no other gap of that second
	return r
}

// end closes a gap that lasts. If the next host finds that it goes on, that one's word is later.
func (c *chronicle) end() []Record {
	if c.noted == nil || c.noted.Through != nil {
		return nil
	}
	through := timeOf(int64(c.gaps.Last))
	return []Record{c.note(&treelinev1.Gap{After: c.noted.GetAfter(), Through: through, Cause: c.noted.GetCause()})}
}

func (c *chronicle) note(gap *treelinev1.Gap) Record {
	c.noted, c.leased = gap, c.gaps.Last+gapLease
	tick := &treelinev1.EventTick{Rules: c.rules, Zone: string(dht.Root), Time: gap.GetAfter(), Gap: gap}
	r := Record{
		Kind: c.kind(), ID: fmt.Sprint("gap ", gap.GetAfter().GetSeconds()), Version: 2 * uint64(c.gaps.Last),
		Begin: gap.GetAfter().AsTime(), End: (c.leased + computing).Time(), Body: &peerv1.Events{Tick: tick},
	}
	if gap.Through != nil {
		r.End = gap.GetThrough().AsTime()
		r.Version++ // it may have begun at the same tick
	}
	return r
}

// afford keeps the events that the budget allows. Each type has an equal share of it, and its first event
// is kept whatever is left, so that a storm of one hides no other.
func (c *chronicle) afford(file *catalog.File, tick *treelinev1.EventTick, now time.Time) *peerv1.Events {
	const roomForEvents = MaxRecordBytes * 3 / 4
	events, spent := tick.GetEvents(), map[string]int{}
	for _, e := range events {
		spent[e.GetType()] = 0
	}
	share := min(int(c.budget.TokensAt(now)), roomForEvents) / len(spent)
	kept, total := &peerv1.Events{Tick: tick}, 0
	tick.Events = nil
	for _, e := range events {
		place := e.GetFields()[file.Program.Type(e.GetType()).Place].GetText()
		size := sizeOf(e) + len(place) + 8 // with their tags and lengths
		if spent[e.GetType()] > 0 && spent[e.GetType()]+size > share || total+size > roomForEvents {
			tick.LeftOut++
			continue
		}
		spent[e.GetType()] += size
		total += size
		tick.Events, kept.Places = append(tick.Events, e), append(kept.Places, place)
	}
	c.budget.AllowN(now, min(total, int(c.budget.TokensAt(now))))
	return kept
}
