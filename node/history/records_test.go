package history

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/anypb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
)

var present = time.Unix(later, 0)

func record(kind string, id, version uint64, text string) *peerv1.Record {
	body, _ := anypb.New(&treelinev1.Event{Fields: []*treelinev1.Field{api.NewField("text", text)}})
	return &peerv1.Record{
		Stamp: &peerv1.Stamp{Kind: kind, Id: id, Version: version}, Begin: epoch + int64(id), End: epoch + int64(id), Body: body,
	}
}

func textsOf(records []*peerv1.Record) (texts []string) {
	slices.SortFunc(records, latestFirst)
	for _, r := range records {
		event := &treelinev1.Event{}
		_ = r.GetBody().UnmarshalTo(event)
		texts = append(texts, event.GetFields()[0].GetText())
	}
	return texts
}

func anyEntry(entry) bool { return true }

// loaded gives the texts of the records in a file.
func loaded(t *testing.T, s *Store) []string {
	records := newTable(RecordRoom)
	s.saved = nil
	check(t, s.Save(records, present))
	return textsOf(records.find(anyEntry))
}

func TestTheLaterVersionStandsOnDiskAndInListings(t *testing.T) {
	s, here, there := openStore(t, t.TempDir(), MinLimit), newTable(RecordRoom), newTable(RecordRoom)
	here.put(record(Incidents, 1, 2, "ended"), record(Incidents, 1, 1, "began"), record(Incidents, 2, 1, "open"))
	there.put(record(Incidents, 1, 1, "began"), record(Incidents, 2, 2, "over"), record(Incidents, 3, 1, "cut off"))
	check(t, s.Save(here, present))
	if got := loaded(t, s); !slices.Equal(got, []string{"open", "ended"}) {
		t.Errorf("the file has %q", got)
	}
	offered := []*peerv1.Stamp{{Kind: Incidents, Id: 1, Version: 1}, {Kind: Incidents, Id: 2, Version: 2}, {Kind: Incidents, Id: 3}}
	if got := here.lacks(offered); !slices.Equal(got, []uint32{1, 2}) {
		t.Errorf("it wants %v", got)
	}
	for limit, want := range map[uint32][]string{0: {"cut off", "over", "ended"}, 2: {"cut off", "over"}} {
		request := &peerv1.ListRequest{Limit: limit}
		united := unite([]*peerv1.ListResponse{cut(here.find(anyEntry), request), cut(there.find(anyEntry), request)}, request)
		if got := textsOf(united.GetRecords()); !slices.Equal(got, want) || united.GetMore() != (limit > 0) {
			t.Errorf("the two list %q, and more is %v", got, united.GetMore())
		}
	}
}

func TestAStormCostsOnlyItsOwnOldestRecords(t *testing.T) {
	s := openStore(t, t.TempDir(), MinLimit)
	records := newTable(s.recordRoom())
	records.put(record(Incidents, 0, 1, "incident"), record("events/calm", 1, 1, "rare"))
	for id := range uint64(600) {
		records.put(record("events/storm", 2+id, 1, fmt.Sprintf("%-500d", id)))
		if id%100 == 99 {
			check(t, s.Save(records, present))
		}
	}
	got := loaded(t, s)
	kept, oldest := len(got)-2, strings.TrimSpace(got[len(got)-3])
	if records.size > MinLimit/8 || kept < 100 || oldest != fmt.Sprint(600-kept) || !slices.Equal(got[kept:], []string{"rare", "incident"}) {
		t.Errorf("%d bytes have %d of the storm from %s on, and %q", records.size, kept, oldest, got[kept:])
	}
}

func TestRecordsOutliveDamageAndNeedNoRoomForAnswers(t *testing.T) {
	folder := t.TempDir()
	s := openStore(t, folder, MinLimit)
	given := play(t, s, epoch, 5, 5)
	check(t, s.Close())

	s, err := OpenForRecords(folder, slog.New(slog.DiscardHandler))
	check(t, err)
	records := newTable(s.recordRoom())
	for id := range uint64(50) {
		records.put(record(Incidents, id, 1, strings.Repeat("x", 300)))
	}
	check(t, s.Save(records, present))
	play(t, s, epoch+5, 5, 5)
	check(t, s.Close())

	content, err := os.ReadFile(s.path)
	check(t, err)
	clear(content[pagesOf(content).Metas()[0].Root*pageSize:][:pageSize])
	clear(content[:2*pageSize])
	s, _ = openContent(t, content)
	defer s.Close()
	wantAll(t, s, given, epoch, epoch+4)
	if got, added := loaded(t, s), recall(t, s, epoch+5, epoch+9, 1); len(got) != 50 || len(added) > 0 {
		t.Errorf("%d records are left, and %d answers were added", len(got), len(added))
	}
}

func TestALowerLimitDropsRecordsBeforeItCrowdsOutAnswers(t *testing.T) {
	folder := t.TempDir()
	s, records := openStore(t, folder, 20*MinLimit), newTable(RecordRoom)
	given := play(t, s, epoch, 5, 5)
	for id := range uint64(40) {
		records.put(record(Incidents, id, 1, fmt.Sprintf("%-40000d", id)))
	}
	check(t, errors.Join(s.Save(records, present), s.Close()))
	s = openStore(t, folder, MinLimit)
	wantAll(t, s, given, epoch, epoch+4)
	if got := loaded(t, s); len(got) != 3 || !strings.HasPrefix(got[0], "39") {
		t.Errorf("%d records are left", len(got))
	}
}

func TestAStormOfEventsHidesNoOtherTypeAndAGapEndsWithItsHost(t *testing.T) {
	program, err := lang.Parse("r", []byte("EVENT In(n int); DERIVE Storm(i.n) PATTERN In i; DERIVE Rare(i.n) PATTERN In i;"))
	check(t, err)
	file, c, total := &catalog.File{Deployment: &placement.Deployment{Program: program}}, newChronicle("r", epoch), 0
	event := func(name string) *treelinev1.Event {
		field := api.NewField("site", strings.Repeat("a", 200))
		return &treelinev1.Event{Type: name, Fields: []*treelinev1.Field{field, field}}
	}
	const seconds = 100
	for second := range int64(seconds) {
		tick := &treelinev1.EventTick{Events: append(slices.Repeat([]*treelinev1.Event{event("Storm")}, 200), event("Rare"))}
		kept := c.afford(file, tick, time.Unix(epoch+second, 0))
		events := kept.GetTick().GetEvents()
		total += sizeOf(kept)
		if len(events)+int(tick.GetLeftOut()) != 201 || events[len(events)-1].GetType() != "Rare" || sizeOf(kept) > MaxRecordBytes {
			t.Fatalf("%d are kept in %d bytes, and %d left out", len(events), sizeOf(kept), tick.GetLeftOut())
		}
	}
	if total < eventBurst*9/10 || total > eventBurst+seconds*eventRate {
		t.Errorf("%d bytes are kept", total)
	}
	open, ended := c.note(&treelinev1.Gap{After: timeOf(epoch - 9)}), c.end()
	if len(ended) != 1 || ended[0].ID != open.ID || ended[0].Version <= open.Version || !ended[0].End.Before(open.End) || c.end() != nil {
		t.Errorf("%v ends as %v", open, ended)
	}
}

func TestAMaskLeavesNoWholeAddressInTheFile(t *testing.T) {
	s, records := openStore(t, t.TempDir(), MinLimit), newTable(RecordRoom)
	given := play(t, s, epoch, 400, 5) // enough for some to have been dropped
	records.put(record(Incidents, 1, 1, "a flood on 192.0.2.77."))
	check(t, s.Save(records, present))
	addresses := func() int {
		content, err := os.ReadFile(s.path)
		check(t, err)
		return bytes.Count(content, []byte("192.0.2.")) - bytes.Count(content, []byte("192.0.2.0/24"))
	}
	m := mask.Keeping(24, 48)
	withhold := func(r *Row) *Row {
		return withholdKeys(r, func(key string) bool { return strings.HasPrefix(key, "192.0.2.") })
	}
	for round := range int64(2) {
		if addresses() == 0 {
			t.Fatal("the file has no address to hide")
		}
		check(t, os.WriteFile(s.path+damagedInfix+"once", []byte("192.0.2.1"), 0o600))
		records.obey(m)
		check(t, errors.Join(s.Save(records, present), s.Obey(t.Context(), m, withhold)))
		if files, _ := os.ReadDir(filepath.Dir(s.path)); len(files) != 1 {
			t.Errorf("the folder has %v", files)
		}
		play(t, s, later+100*round, 3, 5) // as from a host that has not heard of it
		if n := addresses(); n > 0 {
			t.Errorf("the file has %d whole addresses", n)
		}
		check(t, s.Obey(t.Context(), mask.None, nil))
		play(t, s, later+100*round+50, 3, 5)
	}
	summary := summarize(recall(t, s, epoch, epoch+599, 600), later, 0)
	if got := loaded(t, s); !slices.Equal(got, []string{"a flood on 192.0.2.0/24."}) || summary.GetTicks() != 400 {
		t.Errorf("the records are %q, and the answers %v", got, summary)
	}
	for _, a := range given {
		if len(a.Top) > 0 && a.Top[0].Hi > summary.GetFloor() {
			t.Fatalf("the floor of %v is under %v", summary, a.Top[0])
		}
	}
}

func TestKeepersAreOwedOnlyWhatTheyMayLack(t *testing.T) {
	roster, err := dht.NewRoster("a", "b", "c", "d")
	check(t, err)
	shape := dht.NewShape(roster)
	rank := shape.Rank(recordTopic.Metric, dht.Root)
	var d debts
	snapshot := func(started int64, down ...dht.Site) *overlay.Snapshot {
		m := gossip.Membership{Roster: roster, Absent: map[dht.Site]gossip.Reason{}, Started: map[dht.Site]int64{rank[1]: started}}
		for _, site := range down {
			m.Absent[site] = gossip.Down
		}
		return &overlay.Snapshot{Site: rank[0], Membership: m, View: m.View()}
	}
	now := present
	want := func(what string, known *overlay.Snapshot, outcome error, wanted string) {
		t.Helper()
		d.review(known, func() []aggregate.Topic { return []aggregate.Topic{recordTopic} }, now)
		got := ""
		for _, owed := range d.due(now) {
			got += fmt.Sprintf("number %d from %d", slices.Index(rank, owed.site), owed.since)
			d.settle(owed, outcome, now)
		}
		if got != wanted {
			t.Errorf("%s: %q is owed, want %q", what, got, wanted)
		}
	}
	want("at the start", snapshot(1), nil, "number 1 from 0")
	want("in calm", d.known, nil, "")
	want("another site dies", snapshot(1, rank[3]), nil, "")
	d.owe(recordTopic, 7)
	want("something new", d.known, errNoKeeper, "number 1 from 7")
	d.owe(recordTopic, 9)
	want("too soon to retry", d.known, nil, "")
	now = now.Add(firstRetry)
	want("the retry", d.known, nil, "number 1 from 7")
	want("the keeper restarts", snapshot(2), nil, "number 1 from 0")
	want("the keeper dies", snapshot(2, rank[1]), nil, "number 2 from 0")
}

func TestEventsComeOnceAndInWholeSeconds(t *testing.T) {
	shown := func(second int64, host string, numbers ...int64) Record {
		tick := &treelinev1.EventTick{Rules: "r", Time: timeOf(second), Host: &host}
		for _, n := range numbers {
			tick.Events = append(tick.Events, &treelinev1.Event{Fields: []*treelinev1.Field{api.NewField("n", n)}})
		}
		return Record{Begin: time.Unix(second, 0), Body: &peerv1.Events{Tick: tick}}
	}
	orphan := Record{Begin: time.Unix(1, 0), End: time.Unix(601, 0), Body: &peerv1.Events{Tick: &treelinev1.EventTick{Gap: &treelinev1.Gap{}}}}
	for enough, want := range map[int]string{2: "[8 7 7] true", 4: "[5 8 7 7] true", 9: "[-601 5 8 7 7] false"} {
		listing := Listing{Records: []Record{shown(3, "a", 7, 7), shown(3, "b", 7, 8), shown(2, "a", 5), orphan}}
		ticks, more := latestTicks(listing, enough, present)
		var got []int64
		for _, tick := range ticks {
			if tick.GetGap() != nil {
				got = append(got, -tick.GetGap().GetThrough().GetSeconds())
			}
			for _, e := range tick.GetEvents() {
				got = append(got, e.GetFields()[0].GetInt())
			}
		}
		if fmt.Sprint(got, more) != want {
			t.Errorf("%d events are %v, %v; want %s", enough, got, more, want)
		}
	}
}

func TestTheTimeInWhichNoNodeRanIsAGap(t *testing.T) {
	s := openStore(t, t.TempDir(), MinLimit)
	play(t, s, epoch, 10, 5)
	for tick, want := range map[int64]int64{epoch: 0, epoch + 5: epoch + 4, epoch + 3600: epoch + 9} {
		if got := s.lastBefore(tick); got != want {
			t.Errorf("the last answer before %d is of %d, want %d", tick, got, want)
		}
	}
	records := []Record{newChronicle("default", epoch+3600).downtime(epoch+9, "a")}
	ticks, _ := latestTicks(Listing{Records: records}, 10, time.Unix(later, 0))
	gap := ticks[0].GetGap()
	if gap.GetAfter().GetSeconds() != epoch+9 || gap.GetThrough().GetSeconds() != epoch+3599 {
		t.Errorf("the gap is %v", gap)
	}
	if !spans(records, epoch+9) || spans(records, epoch+8) {
		t.Error("a second host would not know whether the gap is noted")
	}
}
