package history

import (
	"context"
	"fmt"
	"maps"
	"time"

	"golang.org/x/time/rate"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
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
)

// A chronicle makes records of what one file of rules derives at the root, which is all.
// A tick without events costs nothing.
type chronicle struct {
	gaps   catalog.Gaps
	noted  *treelinev1.Gap // the last that has a record
	leased aggregate.Tick  // until which that says that it lasts
	budget *rate.Limiter
}

func (k *Keeper) keepEvents(ctx context.Context) {
	chronicles := map[string]*chronicle{}
	keep := func() {
		k.mu.Lock()
		answers := k.derived
		k.derived = nil
		k.mu.Unlock()
		for _, answer := range answers {
			k.keepTick(chronicles, answer)
		}
	}
	for range every(ctx, time.Second/2) {
		keep()
	}
	keep()
}

func (k *Keeper) keepTick(chronicles map[string]*chronicle, answer *aggregate.Answer) {
	// After a pause another host has had the root, and has told of those ticks.
	maps.DeleteFunc(chronicles, func(_ string, c *chronicle) bool { return c.gaps.Last+computing < answer.Tick })
	file := k.Rules.Current().Find(answer.Rules)
	if file == nil || file.Hash != answer.Spec {
		return
	}
	if chronicles[file.Name] == nil {
		chronicles[file.Name] = newChronicle(answer.Tick)
	}
	for _, r := range chronicles[file.Name].records(file, answer) {
		if err := k.Put(r); err != nil {
			k.Log.Warn("events were not kept", "rules", file.Name, "cause", err)
		}
	}
}

func newChronicle(first aggregate.Tick) *chronicle {
	return &chronicle{gaps: catalog.Gaps{Last: first - 1}, budget: rate.NewLimiter(eventRate, eventBurst)}
}

// records gives one for a tick's events, if it has any, and one for a gap that begins, ends or has lasted long.
func (c *chronicle) records(file *catalog.File, answer *aggregate.Answer) (records []Record) {
	tick, now := file.Describe(answer), answer.Tick.Time()
	c.gaps.Recall(answer.Onset)
	gap := c.gaps.At(tick)
	missing := tick.GetCoverage().GetMissing()
	tick.Coverage.Missing = missing[:min(len(missing), MaxMissing)]

	kind := eventKind + "/" + file.Name
	isNews := gap != c.noted || answer.Tick >= c.leased
	if gap != nil && isNews {
		c.noted, c.leased = gap, answer.Tick+gapLease
		r := Record{
			Kind: kind, ID: fmt.Sprint("gap ", gap.GetAfter().GetSeconds()), Version: uint64(answer.Tick),
			Begin: gap.GetAfter().AsTime(), End: (c.leased + computing).Time(),
			Body: &peerv1.Events{Tick: &treelinev1.EventTick{
				Rules: file.Name, Zone: tick.GetZone(), Time: gap.GetAfter(), Host: tick.Host, Gap: gap,
			}},
		}
		if gap.Through != nil {
			r.End = gap.GetThrough().AsTime()
		}
		records = append(records, r)
	}
	if len(tick.GetEvents()) > 0 {
		// Each side of a partition has a host, with events of its own.
		id := fmt.Sprint(answer.Tick, " ", answer.Host)
		records = append(records, Record{Kind: kind, ID: id, Begin: now, End: now, Body: c.afford(file, tick, now)})
	}
	return records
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
