package wire_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

type channel struct {
	encoder wire.Encoder
	decoder wire.Decoder
}

// pass sends a frame through real bytes, and returns what arrives and the size of each message.
func (c *channel) pass(t testing.TB, frame aggregate.Frame) (got aggregate.Frame, messages [][]byte) {
	t.Helper()
	encoded, err := c.encoder.Encode(frame)
	if err != nil {
		t.Fatal(err)
	}
	for i, m := range encoded {
		data, _ := proto.Marshal(m)
		m, messages = &peerv1.Frame{}, append(messages, data)
		if err := proto.Unmarshal(data, m); err != nil {
			t.Fatal(err)
		}
		var complete bool
		if got, complete, err = c.decoder.Decode(m); err != nil || complete != (i == len(encoded)-1) {
			t.Fatalf("message %d of %d: complete %t, %v", i+1, len(encoded), complete, err)
		}
	}
	for _, r := range got.Reports {
		slices.SortFunc(r.Keys, func(a, b aggregate.KeyRange) int { return cmp.Compare(a.Key, b.Key) })
		slices.Sort(r.Unlisted)
	}
	for _, g := range got.Grants {
		slices.Sort(g.Release)
		slices.SortFunc(g.Focus, func(a, b aggregate.KeyWidth) int { return cmp.Compare(a.Key, b.Key) })
	}
	return got, messages
}

// A talker makes the random reports and grants that an engine could.
type talker struct {
	*rand.Rand
	listed map[aggregate.Edge]map[string]bool
}

func (k talker) number() uint64 { return k.Uint64() >> k.IntN(65) }

func (k talker) anyRange() precision.Range {
	a, b := k.number(), k.number()
	if k.IntN(2) == 0 {
		return precision.Tolerance{Absolute: float64(b)}.Pad(precision.Exactly(a), 0)
	}
	return precision.Range{Lo: min(a, b), Hi: max(a, b)}
}

// churn picks an edge, opening it if need be, and some keys to add or change, and to remove.
func (k talker) churn(metric string) (edge aggregate.Edge, fresh bool, touched, removed []string) {
	edge = aggregate.Edge{Tree: aggregate.Tree{Metric: metric}, Child: dht.Vertex(fmt.Sprint("a/s", k.IntN(3))), Parent: "a"}
	if fresh = k.listed[edge] == nil; fresh {
		k.listed[edge] = map[string]bool{}
	}
	for letter := range 10 {
		switch key := string([]byte{0xff, byte(letter)}); {
		case k.IntN(3) > 0:
		case k.listed[edge][key] && k.IntN(2) == 0:
			delete(k.listed[edge], key)
			removed = append(removed, key)
		default:
			k.listed[edge][key], touched = true, append(touched, key)
		}
	}
	return edge, fresh, touched, removed
}

func (k talker) report() aggregate.Report {
	edge, fresh, touched, removed := k.churn("reported")
	if !fresh && k.IntN(10) == 0 {
		delete(k.listed, edge)
		return aggregate.Report{Edge: edge, Withdrawn: true}
	}
	r := aggregate.Report{
		Edge: edge, Snapshot: fresh, Tick: aggregate.Tick(k.IntN(5)), Height: k.IntN(2), Unlisted: removed,
		Cost: k.IntN(3), Exact: k.IntN(2) == 0,
		Caveats: aggregate.Caveats{Warming: k.Uint64N(2), Sampled: k.Uint64N(2), Overlong: 3, Late: 4, Dropped: 5, Unknown: 6, Lag: 7, Estimated: 1},
	}
	if k.IntN(2) == 0 {
		r.Contexts, r.Slept, r.Woke = []aggregate.ContextSites{{Name: "congested", Sites: 1 + k.IntN(2)}}, dht.Set{"a/s2"}, dht.Set{"a/s3"}
	}
	if fresh {
		r.Spec, r.Joined = k.Uint64(), dht.Set{"a/s0", "a/s1"}
	} else if k.IntN(2) == 0 {
		r.Floor, r.Left = new(k.number()), dht.Set{"a/s1"}
	}
	for cell := k.IntN(9); cell < 9; cell += 1 + k.IntN(9) {
		r.Cells = append(r.Cells, aggregate.CellRange{Cell: cell, Range: k.anyRange()})
		if k.IntN(2) == 0 {
			doubt := precision.Doubt{Spread: float64(k.Float32()), Weight: k.number(), Shared: 0.25, Lost: k.number(), Spurious: k.number()}
			r.Doubts = append(r.Doubts, aggregate.CellDoubt{Cell: cell, Doubt: doubt})
		}
	}
	for _, key := range touched {
		r.Keys = append(r.Keys, aggregate.KeyRange{Key: key, Range: k.anyRange()})
		if k.IntN(2) == 0 {
			r.KeyDoubts = append(r.KeyDoubts, aggregate.KeyDoubt{Key: key, Spread: float64(k.IntN(128)) / 8, Shared: 0.5})
		}
	}
	return r
}

func (k talker) grant() aggregate.Grant {
	edge, fresh, touched, removed := k.churn("granted")
	g := aggregate.Grant{Edge: edge, First: fresh, Relax: k.IntN(2) == 0, Through: aggregate.Tick(k.IntN(9)), Amend: k.IntN(2) == 0, Release: removed}
	for _, key := range touched {
		g.Focus = append(g.Focus, aggregate.KeyWidth{Key: key, Width: k.number()})
	}
	if k.IntN(3) == 0 {
		g.Allowance = &precision.Allowance{Tolerance: precision.Tolerance{Absolute: k.Float64(), Share: k.Float64(), Relative: k.Float64()}, Coarse: k.Float64()}
		delete(k.listed, edge)
	}
	return g
}

func (k talker) frame() aggregate.Frame {
	topic := aggregate.Topic{Metric: "top", Zone: "a"}
	return aggregate.Frame{
		Reports: []aggregate.Report{k.report(), k.report()}, Grants: []aggregate.Grant{k.grant()},
		Asks:     []aggregate.Ask{{Topic: topic, Spec: 8, After: 7}},
		Checks:   []aggregate.Tree{topic.Tree(), {Rules: "top"}},
		Versions: []aggregate.Version{{Tree: aggregate.Tree{Metric: "top"}, Spec: 8}},
		Waits:    []aggregate.Wait{{Topic: topic, Until: 60}},
		Answers: []*aggregate.Answer{{
			Dormant: 3, Contexts: []aggregate.ContextSites{{Name: "congested", Sites: 1}},
			Distributions: []aggregate.KeyDistribution{{Key: "k", Values: []aggregate.Value{{Name: "p50", Known: true, Lo: 1, Hi: math.Inf(1)}}}},
			Topic:         topic, Spec: 8, Tick: 9, Window: time.Minute, Host: "a/s0", Sites: 1, Expected: 2, Missing: dht.Set{"a/s1"},
			Caveats: aggregate.Caveats{Warming: 1, Sampled: 2, Overlong: 3, Late: 4, Dropped: 5}, WithinTolerance: true, Keyed: true, Floor: k.number(),
			Values: []aggregate.Value{{Name: "bytes", Known: true, Lo: 1, Hi: 2}, {Name: "ratio"}},
			Top:    k.top(),
		}},
	}
}

func (k talker) top() (top []aggregate.KeyRange) {
	for _, key := range k.Perm(8)[:k.IntN(8)] {
		top = append(top, aggregate.KeyRange{Key: strconv.Itoa(key), Range: k.anyRange()})
	}
	return top
}

func newTalker(seed uint64) talker {
	return talker{rand.New(rand.NewPCG(seed, 0)), map[aggregate.Edge]map[string]bool{}}
}

func TestATreeOfRulesIsToldFromAMetricOfTheSameName(t *testing.T) {
	for label, tree := range map[string]aggregate.Tree{"top": {Metric: "top"}, "rules:top": {Rules: "top"}} {
		topic, edge := tree.At("a"), aggregate.Edge{Tree: tree, Child: "a/s0", Parent: "a"}
		want := aggregate.Frame{
			Reports: []aggregate.Report{{Edge: edge, Snapshot: true, Tick: 1}},
			Asks:    []aggregate.Ask{{Topic: topic}}, Versions: []aggregate.Version{{Tree: tree}},
			Answers: []*aggregate.Answer{{Topic: topic, Events: []byte{1}}},
			Memos:   []aggregate.Memo{{Topic: topic, Bytes: []byte{2}}},
		}
		got, messages := new(channel).pass(t, want)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		if named := strings.Count(string(messages[0]), label); named != 5 {
			t.Errorf("%d of the frame's 5 parts name %s", named, label)
		}
	}
}

func TestFramesArriveAsTheyWereSent(t *testing.T) {
	for seed := range uint64(20) {
		var c channel
		k := newTalker(seed)
		for range 100 {
			want := k.frame()
			if got, _ := c.pass(t, want); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d:\n got %+v\nwant %+v", seed, got, want)
			}
		}
	}
}

func TestSmallNewsTakesFewBytes(t *testing.T) {
	var c channel
	edge := aggregate.Edge{Tree: aggregate.Tree{Metric: "top_dst"}, Child: "jp/chubu/nagaoka", Parent: "jp/chubu"}
	key := func(lo uint64) []aggregate.KeyRange {
		return []aggregate.KeyRange{{Key: "sixteen-byte-key", Range: precision.Tolerance{Absolute: 600_000}.Pad(precision.Exactly(lo), 0)}}
	}
	size := func(r aggregate.Report) int {
		_, messages := c.pass(t, aggregate.Frame{Reports: []aggregate.Report{r}})
		return len(messages[0])
	}
	size(aggregate.Report{Edge: edge, Snapshot: true, Tick: 1_800_000_000, Keys: key(30e9)})
	size(aggregate.Report{Edge: edge, Tick: 1_800_000_001})
	if done := size(aggregate.Report{Edge: edge, Tick: 1_800_000_002}); done != 2 {
		t.Errorf("saying nothing takes %d bytes, want 2", done)
	}
	if moved := size(aggregate.Report{Edge: edge, Tick: 1_800_000_003, Keys: key(30e9 + 300_000)}); moved != 7 {
		t.Errorf("moving one key takes %d bytes, want 7", moved)
	}
}

func TestAnswersTakeFewBytesForKeysThatTheLastHad(t *testing.T) {
	const keys = 20_000 // so that both ends must forget
	var c channel
	for _, step := range []struct {
		zone  dht.Vertex
		short bool
	}{{"a", false}, {"a", true}, {"b", false}, {"a", true}, {"c", false}, {"d", false}, {"e", false}, {"f", false}, {"a", false}, {"a", true}} {
		answer := &aggregate.Answer{Topic: aggregate.Topic{Metric: "top", Zone: step.zone}}
		for i := range uint64(keys) {
			answer.Top = append(answer.Top, aggregate.KeyRange{Key: fmt.Sprintf("%010d", i), Range: precision.Exactly(i << 20)})
		}
		got, messages := c.pass(t, aggregate.Frame{Answers: []*aggregate.Answer{answer}})
		if size := len(slices.Concat(messages...)); !slices.Equal(got.Answers[0].Top, answer.Top) || (size < 4*keys) != step.short {
			t.Errorf("%v: %d keys came in %d bytes", step, len(got.Answers[0].Top), size)
		}
	}
}

func TestLargeSnapshotTravelsInChunks(t *testing.T) {
	keys := map[string]bool{}
	for i := range aggregate.MaxKeys {
		keys[strings.Repeat(fmt.Sprintf("%05d", i), 30)+"."] = true
	}
	snapshot := aggregate.Report{Edge: aggregate.Edge{Tree: aggregate.Tree{Metric: "m"}, Child: "a", Parent: "/"}, Snapshot: true, Tick: 1}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		snapshot.Keys = append(snapshot.Keys, aggregate.KeyRange{Key: key})
	}
	want := aggregate.Frame{Reports: []aggregate.Report{snapshot}}
	got, messages := new(channel).pass(t, want)
	if len(messages) < 2 || len(messages[0]) > wire.ChunkSize+16 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d messages, the first of %d bytes; equal: %t", len(messages), len(messages[0]), reflect.DeepEqual(got, want))
	}
}

func TestEndlessChunksAreRefused(t *testing.T) {
	var decoder wire.Decoder
	chunk := &peerv1.Frame{Chunk: make([]byte, 4*wire.ChunkSize), More: true}
	for range wire.MaxFrame/len(chunk.GetChunk()) + 1 {
		if _, _, err := decoder.Decode(chunk); err != nil {
			return
		}
	}
	t.Error("no limit was reached")
}

// receive gives messages to a decoder and an engine, neither of which may panic.
// It reports whether the stream was refused.
func receive(messages ...[]byte) bool {
	spec := aggregate.Spec{
		Name: "reported", Kind: aggregate.Keyed, Key: aggregate.ByLabel, Values: []string{"bytes"},
		Window: time.Minute, Every: time.Second,
		Threshold: 0.001, Tolerance: precision.Tolerance{Share: 0.0001, Relative: 0.02},
	}
	engine, _ := aggregate.NewEngine(aggregate.Config{Site: "a/host", Specs: []aggregate.Spec{spec}})
	var decoder wire.Decoder
	for _, data := range messages {
		m := &peerv1.Frame{}
		if proto.Unmarshal(data, m) != nil {
			return true
		}
		frame, _, err := decoder.Decode(m)
		if err != nil {
			return true
		}
		engine.Receive(time.Unix(9, 0), aggregate.Stream{Peer: "a/s0", Inbound: true}, frame)
		engine.Step(time.Unix(99, 0))
	}
	return false
}

func twoMessages(t testing.TB, seed uint64) (first, second []byte) {
	var c channel
	k := newTalker(seed)
	_, one := c.pass(t, k.frame())
	_, two := c.pass(t, k.frame())
	return one[0], two[0]
}

func TestDamagedFramesAreRefusedOrHarmless(t *testing.T) {
	refused := 0
	for seed := range uint64(2000) {
		first, second := twoMessages(t, seed)
		rng := rand.New(rand.NewPCG(seed, 1))
		second[rng.IntN(len(second))] = byte(rng.Uint32())
		if receive(first, second) {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func FuzzDecode(f *testing.F) {
	first, second := twoMessages(f, 1)
	f.Add(first, second)
	f.Fuzz(func(_ *testing.T, first, second []byte) { receive(first, second) })
}

func TestLapsedKeysGiveUpTheirNumbers(t *testing.T) {
	var c channel
	r := aggregate.Report{Edge: aggregate.Edge{Tree: aggregate.Tree{Metric: "top"}, Child: "a/b", Parent: "a"}}
	for tick := range aggregate.Tick(100) { // far more keys than an edge has room for
		r.Snapshot, r.Tick, r.Lapsed = tick == 0, tick, nil
		for _, k := range r.Keys {
			r.Lapsed = append(r.Lapsed, k.Key)
		}
		r.Keys = nil
		for i := range 700 {
			r.Keys = append(r.Keys, aggregate.KeyRange{Key: fmt.Sprintf("%d/%03d", tick, i), Range: precision.Exactly(9)})
		}
		if got, _ := c.pass(t, aggregate.Frame{Reports: []aggregate.Report{r}}); !slices.Equal(got.Reports[0].Keys, r.Keys) {
			t.Fatalf("the keys of tick %d arrive changed", tick)
		}
	}
}
