package ledger_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, s *store.Store) *ledger.Ledger {
	l, err := ledger.Open(s)
	must(t, err)
	return l
}

// A site is a ledger with a clock that may be wrong, and a log.
type site struct {
	*ledger.Ledger
	skew time.Duration
	log  strings.Builder
}

func newSite(t *testing.T, name string, skew time.Duration) *site {
	s := &site{Ledger: open(t, nil), skew: skew}
	s.SetOwner(ledger.Owner{
		Site: name, Now: func() time.Time { return time.Now().Add(s.skew) }, Log: slog.New(slog.NewTextHandler(&s.log, nil)),
	})
	return s
}

func (s *site) hear(other *site) { s.Merge(s.Cluster(), other.Differing(other.Cluster(), s.Buckets())) }

// The naive twin is one map, to which every change is made in turn.
func TestTheLaterChangeStands(t *testing.T) {
	kinds := []ledger.Kind{ledger.Metric, ledger.Rules, ledger.Alert, ledger.Retired, ledger.Revoked}
	skews := []time.Duration{0, 0, time.Hour, -time.Hour, 9000 * time.Hour, -40 * 9000 * time.Hour}
	clocktest.Run(t, func(t *testing.T) {
		for seed := range uint64(300) {
			rng := rand.New(rand.NewPCG(seed, 0))
			skew := func() time.Duration { return skews[rng.IntN(len(skews))] }
			meet := func(a, b *site) {
				a.SetTime(time.Now())
				b.SetTime(time.Now())
				a.hear(b)
				b.hear(a)
			}
			sites := []*site{newSite(t, "a", skew()), newSite(t, "b", skew()), newSite(t, "c", skew())}
			twin := map[ledger.Kind]map[string]string{}
			for _, kind := range kinds {
				twin[kind] = map[string]string{}
			}
			for range 60 {
				time.Sleep(time.Duration(1+rng.IntN(5000)) * time.Millisecond)
				i, kind, name := rng.IntN(3), kinds[rng.IntN(len(kinds))], fmt.Sprint(rng.IntN(2))
				switch s := sites[i]; rng.IntN(10) {
				case 0, 1, 2, 3:
					twin[kind][name] = fmt.Sprint(rng.IntN(2))
					must(t, s.Put(kind, name, twin[kind][name]))
				case 4, 5:
					delete(twin[kind], name)
					must(t, s.Delete(kind, name))
				case 6:
					s.skew = skew()
				case 7: // it is wiped, once another has what it knew
					meet(s, sites[(i+1)%3])
					sites[i] = newSite(t, "wiped", skew())
				default:
					meet(s, sites[(i+1)%3])
				}
			}
			for i := range 4 {
				meet(sites[i%3], sites[(i+1)%3])
			}
			for _, s := range sites {
				for _, kind := range kinds {
					if !maps.Equal(s.List(kind), twin[kind]) || s.Digest() != sites[0].Digest() {
						t.Fatalf("seed %d: %s is %v, want %v", seed, kind, s.List(kind), twin[kind])
					}
				}
			}
		}
	})
}

func TestLedgersAgreeInAnyOrder(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var entries []ledger.Entry
		for range 30 {
			e := ledger.Entry{Kind: ledger.Site, Name: fmt.Sprint(rng.IntN(4)), Version: 1 + rng.Uint64N(2), Written: rng.Uint64N(2)}
			e.Value = strings.Repeat("x", rng.IntN(3))
			e.Deleted = e.Value == ""
			entries = append(entries, e)
		}
		a, b := open(t, nil), open(t, nil)
		a.Merge(a.Cluster(), entries)
		rng.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
		b.Merge(b.Cluster(), entries)
		if !maps.Equal(a.List(ledger.Site), b.List(ledger.Site)) || a.Digest() != b.Digest() {
			t.Fatalf("seed %d: %v and %v", seed, a.All(), b.All())
		}
	}
}

func TestAnEntryFromTheFuturePinsNothing(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		fast, a, b := newSite(t, "fast", 9000*time.Hour), newSite(t, "a", 0), newSite(t, "b", 0)
		must(t, fast.Put(ledger.Metric, "m", "from the future"))
		a.hear(fast)
		b.hear(fast)
		for _, s := range []*site{a, a, a, b} {
			time.Sleep(time.Second)
			must(t, s.Put(ledger.Metric, "m", fmt.Sprint(s == b)))
		}
		fast.hear(a)
		fast.hear(b)
		if got, _ := fast.Get(ledger.Metric, "m"); got != "true" {
			t.Errorf("got %q, want b's change", got)
		}
	})
}

func TestOnlyAChangeThatLostIsLoggedAndWithoutItsValue(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		a, b := newSite(t, "a", 0), newSite(t, "b", 0)
		put := func(s *site, values ...string) {
			for _, value := range values {
				time.Sleep(time.Second)
				must(t, s.Put(ledger.Alert, "pager", "https://example.net/s3cret"+value))
			}
		}
		put(a, "1")
		b.hear(a)
		put(a, "2", "3")
		b.hear(a)
		if strings.Contains(b.log.String(), "lost") {
			t.Errorf("an ordinary change was logged as lost: %s", &b.log)
		}
		put(b, "4")
		put(a, "5", "6")
		b.hear(a)
		want := `kind=alert name=pager lost="applied at b on 2000-01-01T00:00:04Z" stands="applied at a on 2000-01-01T00:00:06Z"`
		if log := b.log.String(); !strings.Contains(log, want) || !strings.Contains(log, "WARN") || strings.Contains(log, "s3cret") {
			t.Errorf("got %s", log)
		}
	})
}

func TestNothingPassesBetweenClusters(t *testing.T) {
	a, b := open(t, nil), open(t, nil)
	must(t, a.Put(ledger.Metric, "m", "x"))
	if len(b.Merge(a.Cluster(), a.All())) > 0 || len(a.Differing(b.Cluster(), b.Buckets())) > 0 {
		t.Error("an entry passed")
	}
}

// testdata/format1.db.gz is the store of site z/a as 610c8e3 left it.
func format1File(t *testing.T) []byte {
	packed, err := os.Open("testdata/format1.db.gz")
	must(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	must(t, err)
	file, err := io.ReadAll(unpacked)
	must(t, err)
	return file
}

func TestAFlippedBitInFormat1IsRefusedOrStaysWhereItIs(t *testing.T) {
	file, folder := format1File(t), t.TempDir()
	read := func() ([]ledger.Entry, error) {
		must(t, os.WriteFile(filepath.Join(folder, store.FileName), file, 0o600))
		s, err := store.Open(folder, "z/a")
		if err != nil {
			return nil, err
		}
		defer s.Close()
		l, err := ledger.Open(s)
		if err != nil {
			return nil, err
		}
		return l.All(), nil
	}
	sound, err := read()
	must(t, err)
	for _, text := range []string{"ledger", `"value`, `,"deleted`, `"version":3`, `window_s\":3`, `\"spec`, "http://1"} {
		whole := file
		for bit := range 4 {
			flipped := []byte(text)
			flipped[len(flipped)-1] ^= 1 << bit
			file = bytes.ReplaceAll(whole, []byte(text), flipped)
			if bytes.Equal(file, whole) {
				t.Fatalf("the file has no %s", text)
			}
			damaged, err := read()
			if err != nil {
				if !strings.Contains(err.Error(), store.FileName+" is damaged") {
					t.Errorf("%s: %v", flipped, err)
				}
				continue
			}
			peer, own := open(t, nil), open(t, nil)
			peer.Merge(peer.Cluster(), sound)
			own.Merge(own.Cluster(), damaged)
			for _, kind := range []ledger.Kind{ledger.Metric, ledger.Rules, ledger.Alert} {
				want := peer.List(kind)
				peer.Merge(peer.Cluster(), slices.DeleteFunc(own.All(), func(e ledger.Entry) bool { return e.Kind != kind }))
				if !maps.Equal(peer.List(kind), want) || len(own.List(kind)) != len(want) {
					t.Errorf("%s: a %s has changed at a peer, or is lost without a word", flipped, kind)
				}
			}
		}
		file = whole
	}
}

func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	folder := t.TempDir()
	must(t, os.WriteFile(filepath.Join(folder, store.FileName), format1File(t), 0o600))

	var clusters []ledger.ClusterID
	for range 2 { // as format 1, and then as it has become
		s, err := store.Open(folder, "z/a")
		must(t, err)
		l := open(t, s)
		var got []string
		for _, e := range l.All() {
			if e.Kind != ledger.Origin {
				got = append(got, fmt.Sprintf("%s %d %t %08x", e.Key(), e.Version, e.Deleted, crc32.ChecksumIEEE([]byte(e.Value))))
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, format1) {
			t.Errorf("got %q", got)
		}
		baselines, err := store.Load[map[string]float64](s, "baselines")
		if err != nil || len(baselines) != 3 {
			t.Errorf("got baselines %v: %v", baselines, err)
		}
		clusters = append(clusters, l.Cluster())
		must(t, l.Save())

		later := newSite(t, "b", 0)
		must(t, later.Put(ledger.Metric, "edited", "once, but later"))
		if len(l.Merge(l.Cluster(), later.All())) != 1 {
			t.Error("a count of edits beat a time")
		}
		must(t, s.Close())
	}
	if clusters[0] != clusters[1] {
		t.Errorf("the cluster's ID changed: %v", clusters)
	}
}

func TestAnEntryUnderAnotherKeyIsDamage(t *testing.T) {
	s, err := store.Open(t.TempDir(), "a")
	must(t, err)
	defer s.Close()
	must(t, store.Save(s, "ledger", map[string]ledger.Entry{"metric/m": {Kind: ledger.Metric, Name: "l", Version: 1}}))
	if _, err := ledger.Open(s); !strings.Contains(fmt.Sprint(err), store.FileName+" is damaged") {
		t.Errorf("got %v", err)
	}
}

// format1 is each entry's key, version, deletion and CRC, as read from the file's bytes.
var format1 = []string{
	"alert/congested 1 false 8f41104e",
	"left/z/a 1 false 00000000",
	"left/z/b 1 false 00000000",
	"left/z/gone 1 false 00000000",
	"metric/deleted 2 true 00000000",
	"metric/edited 3 false 4fbd57f9",
	"retired/z/gone 1 false 00000000",
	"revoked/3f9c1a7e5b2d8c40 1 false 00000000",
	"rules/slow 1 false 8458c374",
	"site/z/a 1 false a4a81825",
	"site/z/b 1 false 223c6a8b",
	"site/z/gone 1 false e960b92e",
}

func TestDeletionOutlivesARestartAndAnOldCopy(t *testing.T) {
	s, err := store.Open(t.TempDir(), "a")
	must(t, err)
	defer s.Close()
	l := open(t, s)
	must(t, l.Put(ledger.Retired, "b", ""))
	old := l.All()
	must(t, l.Delete(ledger.Retired, "b"))
	must(t, l.Save())
	l = open(t, s)
	if len(l.Merge(l.Cluster(), old)) > 0 || l.Has(ledger.Retired, "b") {
		t.Errorf("got %v", l.All())
	}
}

func TestLimits(t *testing.T) {
	l, largest := open(t, nil), strings.Repeat("x", ledger.MaxValue)
	if l.Put(ledger.Site, "a", largest+"x") == nil {
		t.Error("a value over the limit was taken")
	}
	for i := range ledger.MaxSize/ledger.MaxValue + 1 {
		if l.Put(ledger.Site, fmt.Sprint(i), largest) != nil {
			must(t, l.Delete(ledger.Site, "0"))
			return
		}
	}
	t.Error("the ledger has no limit")
}
