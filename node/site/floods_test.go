package site

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// A watched site has the default rules, and is fed flow records.
type watched struct {
	*Site
	t     *testing.T
	files *catalog.Set
	now   aggregate.Tick
	story []string
}

const watchedFrom = aggregate.Tick(1_700_000_040)

func newWatched(t *testing.T) *watched {
	book, err := ledger.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &watched{t: t, now: watchedFrom, files: catalog.New(book, slog.New(slog.DiscardHandler)).Current()}
}

// start makes the site anew. With a runner it tells what the rules derive, and without, it has a node's checkpoints.
func (w *watched) start(withRunner bool) *watched {
	specs := slices.DeleteFunc(builtin.Specs(time.Minute), func(s aggregate.Spec) bool { return s.Name != builtin.Floods })
	config := Config{Name: "a", Window: time.Minute, Since: w.now, Metrics: metric.Plain(specs), Rules: w.files}
	config.Roster = dht.NewSet("a", "b", "c", "d", "e", "f", "g", "h")
	if w.Site != nil {
		w.Close()
		config.Memory = w.Status().Memory
	}
	if withRunner {
		config.Rules = nil
		config.Runner = rules.NewRunner(w.files.Files[0].Program, rules.Options{}, func(ev *event.Event) {
			told := fmt.Sprint(int64(w.now-watchedFrom), " ", ev.Type.Name)
			for _, field := range ev.Fields[:len(ev.Fields)-1] {
				if field.Kind() == event.Float { // to two figures, as a first second is learnt a little
					told += fmt.Sprintf(" %.2g", field.Float())
				} else {
					told += " " + field.Text()
				}
			}
			w.story = append(w.story, told)
		})
	}
	var err error
	w.Site, err = New(config)
	if err != nil {
		w.t.Fatal(err)
	}
	return w
}

func record(protocol uint8, from, to string, packets, size uint64) flow.Record {
	return flow.Record{Delta: flow.Delta{
		Client: netip.MustParseAddrPort(from), Server: netip.MustParseAddrPort(to), Protocol: protocol,
		Up: flow.Counts{Packets: packets, Bytes: packets * size},
	}}
}

var (
	viewing    = record(packet.TCP, "198.51.100.1:443", "100.64.0.1:50000", 1000, 1200)
	reflection = record(packet.UDP, "203.0.113.1:123", "100.64.0.9:50000", 12000, 400)
)

// play gives the site the same records in each of some seconds. With none, no export comes.
func (w *watched) play(seconds int, records ...flow.Record) {
	for range seconds {
		w.now++
		for _, r := range records {
			r.Arrived = w.now.Time().Add(-time.Second / 2).UnixNano()
			w.AddRecord(&r)
			w.HeardExport(w.now)
		}
		w.Tick(w.now)
	}
}

func (w *watched) wantContext(want string) {
	w.t.Helper()
	for _, file := range w.Status().Rules {
		if got := strings.Join(file.Contexts, ","); got != want {
			w.t.Errorf("at second %d the site is %s, want %s", w.now-watchedFrom, got, want)
		}
	}
}

func TestTheDefaultRulesTellOfAFlood(t *testing.T) {
	w := newWatched(t).start(true)
	w.play(10, viewing)
	w.play(15, viewing, reflection)
	w.play(15, viewing)
	want := "12 Flood 1.2e+04|12 FloodTarget 100.64.0.9 0.8|22 FloodTarget 100.64.0.9 0.8|35 FloodOver 1e+03"
	if got := strings.Join(w.story, "|"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestASiteIsFloodedByItsPartOfTheClustersFlood(t *testing.T) {
	w := newWatched(t).start(true)
	part := record(packet.UDP, "203.0.113.1:123", "100.64.0.9:50000", 500, 600)
	w.FollowFloods(nil, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")})
	w.play(10, viewing)
	w.play(5, viewing, part)
	w.FollowFloods(nil, []netip.Prefix{netip.MustParsePrefix("100.64.0.0/20")})
	w.play(3, viewing, part)
	if got, want := strings.Join(w.story, "|"), "17 Flood 5e+02|17 FloodTarget 100.64.0.0/20 0.2"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFloodKeepsItsContextThroughARestart(t *testing.T) {
	w := newWatched(t).start(false)
	w.play(10, viewing)
	w.play(5, viewing, reflection)
	raised := w.floods.attacks.Open[0].Raised
	w.now += 30
	w.start(false)
	for range 15 {
		w.play(1, viewing, reflection)
		w.wantContext("flooded")
	}
	if got := w.floods.attacks.Open[0].Raised; got != raised {
		t.Errorf("it was raised at %d, and again at %d", raised, got)
	}
	w.now += 7200 // it ends unseen
	w.start(false).play(2, viewing)
	w.wantContext("calm")
}

func TestLongAndBatchedRecordsAreNoFloods(t *testing.T) {
	long := func(r flow.Record, flags packet.Flags) flow.Record {
		r.Duration, r.UpMarks = 15*time.Second, flowkey.Marks{Known: flowkey.TCPFlags, TCPFlags: uint8(flags)}
		return r
	}
	names := record(packet.UDP, "100.64.0.1:50000", "100.64.0.53:53", 15*2000, 70)
	stream := long(record(packet.UDP, "198.51.100.7:5004", "100.64.0.7:5004", 15*8000, 1300), 0)
	download := long(record(packet.TCP, "198.51.100.2:443", "100.64.0.2:50000", 15*80000, 1500), packet.SYN|packet.ACK)
	acks := long(record(packet.TCP, "100.64.0.2:50000", "198.51.100.2:443", 15*40000, 52), packet.SYN|packet.ACK)
	w := newWatched(t).start(true)
	for flush := range 12 { // an exporter that sends all it has every 15 s, over two seconds
		batch := []flow.Record{names, stream}
		if flush > 8 {
			batch = append(batch, download, acks)
		}
		w.play(1, batch...)
		w.play(1, names)
		w.play(13)
	}
	if len(w.story) > 0 {
		t.Errorf("got %q", w.story)
	}
	attack := long(reflection, 0)
	attack.Up.Packets, attack.Up.Bytes = 15*attack.Up.Packets, 15*attack.Up.Bytes
	w.play(1, names, stream, attack)
	w.play(8)
	if len(w.story) == 0 || !strings.HasSuffix(w.story[0], "Flood 1.2e+04") {
		t.Errorf("of a long record of a flood, got %q", w.story)
	}
}

// floodWithSYNs sends each from a new source, into a flow table that has room for some of them.
func floodWithSYNs(tb testing.TB, perSecond, seconds, maxFlows int) {
	specs := slices.DeleteFunc(builtin.Specs(time.Minute), func(s aggregate.Spec) bool { return s.Name != builtin.Floods })
	s, err := New(Config{Name: "a", Since: watchedFrom, Metrics: metric.Plain(specs), MaxFlows: maxFlows})
	if err != nil {
		tb.Fatal(err)
	}
	syn := append(make([]byte, 12), 8, 0, 0x45, 0, 0, 40, 0, 0, 0, 0, 64, packet.TCP, 0, 0, 0, 0, 0, 0, 192, 0, 2, 1,
		200, 0, 1, 187, 0, 0, 0, 1, 0, 0, 0, 0, 0x50, byte(packet.SYN), 255, 255, 0, 0, 0, 0)
	for second := range seconds {
		tick := watchedFrom + aggregate.Tick(second)
		for i := range perSecond {
			binary.BigEndian.PutUint32(syn[26:], 1<<24+uint32(second*perSecond+i)*307)
			s.Add(&packet.Frame{Link: packet.LinkEthernet, Time: tick.Time().UnixNano() + int64(i), Data: syn, Length: len(syn)})
		}
		s.Tick(tick + 1)
	}
	attacks := s.floods.attacks.Open
	if len(attacks) != 1 || attacks[0].Name() != "192.0.2.1" || attacks[0].Raised != watchedFrom+2 || s.Stats().Evicted == 0 {
		tb.Fatalf("got %+v, with %d flows evicted", attacks, s.Stats().Evicted)
	}
	if r := attacks[0].Rates[floodkey.SYNs]; r.Lo > float64(perSecond) || r.Hi < float64(perSecond) {
		tb.Errorf("got %+v SYNs a second", r)
	}
}

func TestAFloodIsFoundWhileTheFlowTableEvicts(t *testing.T) { floodWithSYNs(t, 3000, 8, 1000) }

func BenchmarkFiveMillionSpoofedSources(b *testing.B) {
	for b.Loop() {
		floodWithSYNs(b, 500_000, 10, 0)
	}
}
