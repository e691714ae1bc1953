package catalog

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// maxTickBytes bounds the events that a watcher gets of one tick. A report spells a text
// once and no name at all, so written out they can take hundreds of times its bytes.
const maxTickBytes = 16 << 20

// ReadSound gives the events of an answer that come before any fault in it. The rest count as left out.
func (f *File) ReadSound(answer *aggregate.Answer) placement.Shown {
	shown, err := f.Read(answer)
	if err != nil {
		shown.LeftOut++ // at least
	}
	return shown
}

// Describe turns an answer of the file's tree into what watchers get, but for its gap.
func (f *File) Describe(answer *aggregate.Answer) *treelinev1.EventTick {
	plain := api.EncodeAnswer(answer, 0)
	shown := f.ReadSound(answer)
	events := encodeWhatFits(shown.Events)
	return &treelinev1.EventTick{
		Rules: f.Name, Zone: plain.GetZone(), Time: plain.GetTime(), Host: plain.Host, Coverage: plain.GetCoverage(),
		Events: events, LeftOut: shown.LeftOut + uint64(len(shown.Events)-len(events)),
	}
}

// encodeWhatFits gives each type an equal share of maxTickBytes, so that none can hide another.
func encodeWhatFits(events []event.Event) (encoded []*treelinev1.Event) {
	spent := map[*event.Type]int{}
	for i := range events {
		spent[events[i].Type] = 0
	}
	for i := range events {
		if ev := &events[i]; spent[ev.Type] < maxTickBytes/len(spent) {
			m := Encode(ev)
			encoded, spent[ev.Type] = append(encoded, m), spent[ev.Type]+proto.Size(m)
		}
	}
	return encoded
}

// Encode converts an event for the wire.
func Encode(ev *event.Event) *treelinev1.Event {
	m := &treelinev1.Event{Type: ev.Type.Name, Time: timestamppb.New(ev.Time.Moment())}
	for i, v := range ev.Fields {
		m.Fields = append(m.Fields, api.NewField(ev.Type.Fields[i].Name, v.Any()))
	}
	return m
}

// Decode undoes Encode, as far as is needed to print an event: its type is its own.
func Decode(m *treelinev1.Event) *event.Event {
	t := &event.Type{Name: m.GetType(), Origin: event.Derived, Place: -1}
	ev := &event.Event{Type: t, Time: event.At(m.GetTime().AsTime())}
	for _, f := range m.GetFields() {
		var v event.Value
		switch value := api.FieldValue(f).(type) {
		case int64:
			v = event.IntOf(value)
		case float64:
			v = event.FloatOf(value)
		case string:
			v = event.TextOf(value)
		case bool:
			v = event.BoolOf(value)
		}
		t.Fields = append(t.Fields, event.Field{Name: f.GetName(), Kind: v.Kind()})
		ev.Fields = append(ev.Fields, v)
	}
	return ev
}

// Gaps follows the ticks of one file that one watcher gets, and finds the stretches
// in which matches may have been missed.
type Gaps struct {
	Last aggregate.Tick // at first, when the watch began
	open *treelinev1.Gap
}

// Recall takes the onset of the next tick, if it has one. So a gap has its real start
// and cause also for a watcher that came later.
func (g *Gaps) Recall(onset *aggregate.Answer) {
	if onset == nil || g.open != nil {
		return
	}
	cause := doubtOf(&treelinev1.EventTick{Coverage: api.EncodeAnswer(onset, 0).GetCoverage()})
	g.open = &treelinev1.Gap{After: timestamppb.New((onset.Tick - 1).Time()), Cause: cause}
}

// At takes the next tick, and returns the gap that it lies in or comes after, if any.
func (g *Gaps) At(tick *treelinev1.EventTick) *treelinev1.Gap {
	now, doubt := aggregate.Tick(tick.GetTime().GetSeconds()), doubtOf(tick)
	begin := func(after aggregate.Tick, cause string) {
		if g.open == nil || g.open.GetAfter().GetSeconds() > int64(after) {
			g.open = &treelinev1.Gap{After: timestamppb.New(after.Time()), Cause: cause}
		}
	}
	if now < g.Last {
		doubt = "the clock has been set back"
	} else if now > g.Last+1 {
		begin(g.Last, "some ticks did not arrive: a host or the rules changed, or the watcher fell behind")
	}
	g.Last = now
	if doubt != "" {
		begin(now-1, doubt)
		return g.open
	}
	if g.open == nil {
		return nil
	}
	through := timestamppb.New((now - 1).Time())
	ended := &treelinev1.Gap{After: g.open.GetAfter(), Through: through, Cause: g.open.GetCause()}
	g.open = nil
	return ended
}

func doubtOf(tick *treelinev1.EventTick) string {
	const mostNamed = 3
	coverage := tick.GetCoverage()
	missing := coverage.GetMissing()
	switch more := int(coverage.GetExpected()-coverage.GetSites()) - mostNamed; {
	case more > 0 && len(missing) > mostNamed:
		return fmt.Sprintf("missing %s and %d more", strings.Join(missing[:mostNamed], ", "), more)
	case len(missing) > 0:
		return "missing " + strings.Join(missing, ", ")
	case tick.GetLeftOut() > 0:
		return "there were more events than one tick can show"
	case coverage.GetWarming() > 0:
		return "rules lack earlier events: they have just started or moved, or some input was lost"
	}
	return ""
}
