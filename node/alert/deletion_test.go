package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A failingReceiver notes each notice, and refuses it until it is up.
type failingReceiver struct {
	*httptest.Server
	up atomic.Bool

	mu    sync.Mutex
	heard []string
}

func newFailingReceiver(t *testing.T) *failingReceiver {
	f := &failingReceiver{}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Alerts []notice }
		_ = json.NewDecoder(r.Body).Decode(&body) // then nothing is heard
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, n := range body.Alerts {
			f.heard = append(f.heard, fmt.Sprint(r.URL.Path, " ", n.Status, " ", n.Labels["alertname"], n.Labels["Team"]))
		}
		if !f.up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *failingReceiver) all() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.heard)
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	for giveUp := time.After(time.Minute); !condition(); {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-giveUp:
			t.Fatal("it never happened")
		}
	}
}

// startSender runs a lone sender, whose answers lack a site.
func startSender(t *testing.T, site dht.Site, l *ledger.Ledger) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	s := &Sender{
		Site: site, Ledger: l, Log: slog.New(slog.DiscardHandler), Now: time.Now,
		Line: func(context.Context) Line { return Line{site} },
		Follow: func(ctx context.Context, topic aggregate.Topic, take func(*aggregate.Answer)) error {
			take(&aggregate.Answer{Topic: topic, Tick: aggregate.Tick(time.Now().Unix()), Every: time.Second, Sites: 1, Expected: 2})
			<-ctx.Done()
			return ctx.Err()
		},
	}
	var running sync.WaitGroup
	running.Go(func() { _ = s.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestAnAlertThatIsGoneFiresNoMore(t *testing.T) {
	for _, how := range []string{"deleted", "replaced", "redirected"} {
		for _, next := range []dht.Site{"", "a", "b"} { // the same run, a restart, a failover
			t.Run(how+string(next), func(t *testing.T) {
				t.Parallel()
				l, c := testCluster(t)
				receiver := newFailingReceiver(t)
				apply := func(team, path string) {
					const rule = "{name: Lost, on: coverage, for: 0s, labels: {Team: %s}, webhook: %q}"
					if _, err := Apply(l, c, mustRead(t, fmt.Sprintf(rule, team, receiver.URL+path))); err != nil {
						t.Fatal(err)
					}
				}
				listed := func(text string) func() bool {
					return func() bool { return strings.Contains(fmt.Sprint(List(l, c)), text) }
				}
				stop := startSender(t, "a", l)
				apply("A", "/old")
				await(t, listed("it answers 503"))
				if next != "" {
					stop()
				}

				var want []string
				switch how {
				case "deleted":
					_ = l.Delete(ledger.Alert, "lost")
					want = []string{"/old resolved LostA"}
				case "replaced":
					apply("B", "/new")
					want = []string{"/new firing LostB", "/old resolved LostA"}
				case "redirected":
					apply("A", "/new")
					want = []string{"/new firing LostA"}
				}
				before := len(receiver.all())
				if next != "" {
					startSender(t, next, l)
				}
				since := func() []string { return slices.Compact(slices.Sorted(slices.Values(receiver.all()[before:]))) }
				await(t, func() bool { return len(since()) >= len(want) })
				if how == "deleted" {
					await(t, listed("it is deleted, and its receiver"))
				} else if list := List(l, c); len(list) != 1 {
					t.Errorf("the list is %v", list)
				}
				receiver.up.Store(true)
				await(t, func() bool { return !listed("503")() })
				if got := since(); !slices.Equal(got, want) {
					t.Errorf("the receiver has heard %q, want %q", got, want)
				}
			})
		}
	}
}

func TestNamesKeepTheirLetterCase(t *testing.T) {
	l, c := testCluster(t)
	for _, name := range []string{"sitelost", "SiteLost"} {
		if _, err := Apply(l, c, mustRead(t, "name: "+name+"\non: coverage\nlabels: {Team: NOC, team: b}\n"+hook)); err != nil {
			t.Fatal(err)
		}
	}
	rules := readBook(l).rules
	for _, r := range rules {
		labels := r.rule.labels("")
		if len(rules) != 1 || labels["alertname"] != "SiteLost" || labels["Team"] != "NOC" || labels["team"] != "b" {
			t.Errorf("one of %d alerts has the labels %v", len(rules), labels)
		}
	}
	if name, err := Find(l, "SITELOST"); err != nil || !l.Has(ledger.Alert, name) {
		t.Errorf("found %q, %v", name, err)
	}
}
