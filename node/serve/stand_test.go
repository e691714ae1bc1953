package serve

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/relay"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// A stand serves the public service over TLS, as a node does, but its engine
// stands still: the test gives the answers. Each class has one worker, and one
// place in its queue.
type stand struct {
	*Server
	ring  secret.Ring
	gate  *admission.Gate
	dials atomic.Int64 // by its pool
}

func (s *stand) queues() []*treelinev1.Queue { return s.Queries.Admission.Queues() }

func (s *stand) dial(ctx context.Context, _ dht.Site, address netip.AddrPort) (net.Conn, error) {
	s.dials.Add(1)
	return new(net.Dialer).DialContext(ctx, "tcp", address.String())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	for giveUp := time.After(time.Minute); !condition(); {
		select {
		case <-time.After(time.Millisecond):
		case <-giveUp:
			t.Fatal("it never happened")
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startStands(t *testing.T, sites ...dht.Site) (stands []*stand) {
	ring, file := secret.Ring{secret.New()}, filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(file, []byte(ring[0].Reveal()), 0o600))
	cluster := gossip.Membership{Roster: must(dht.NewRoster(sites...)), Addresses: map[dht.Site]netip.AddrPort{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, site := range sites {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		s := newStand(site, file, listener.Addr().(*net.TCPAddr).AddrPort())
		s.ring, cluster.Addresses[site] = ring, s.Address
		running.Go(func() { _ = s.RunGRPC(t.Context(), listener) })
		running.Go(func() { _ = s.Overlay.Run(t.Context()) })
		running.Go(func() { _ = s.Queries.Peers.Run(t.Context()) })
		running.Go(func() { _ = s.Gossip.Run(t.Context()) })
		stands = append(stands, s)
	}
	for _, s := range stands {
		check(t, s.Overlay.SetMembership(t.Context(), cluster))
	}
	return stands
}

func newStand(site dht.Site, secretFile string, address netip.AddrPort) *stand {
	log, specs, one := slog.New(slog.DiscardHandler), builtin.Specs(time.Minute), [...]int{1, 1, 1}
	s := &stand{gate: must(admission.NewGate(admission.Config{Workers: 3, Weights: one, Queues: one, NoLending: true}))}
	own, book := must(identity.Read(identity.Config{Site: site, SecretFile: secretFile})), must(ledger.Open(nil))
	guard := must(secure.Open(secure.Config{Identity: must(own, own.Enrol(book))}))
	rules := catalog.New(book, log)
	metrics := metric.NewCatalog(specs, book, rules, "", log)
	o := must(overlay.New(overlay.Config{Site: site, Specs: specs, Dialer: link.Dialer{Guard: guard}, Log: log}))
	pool := peers.NewPool(link.Dialer{Guard: guard, Connect: s.dial}, o.Address)
	alone := must(gossip.Listen(gossip.Config{
		Site: site, Address: netip.AddrPortFrom(address.Addr(), 0), Listen: address,
		Ledger: book, Clock: new(clock.Clock), Log: log,
	}))
	s.Server = New(Parts{
		Address: address, Log: log, Guard: guard, Gossip: alone, Ledger: book, Overlay: o, Metrics: metrics, Rules: rules,
		Router: relay.NewRouter(relay.Config{Site: site}),
		Queries: &query.Service{
			Overlay: o, Peers: pool, Metrics: metrics, Cache: query.NewCache(o, rules), Admission: query.NewAdmission(s.gate),
		},
		Alerts: alert.New(alert.Config{Ledger: book, Overlay: o, Metrics: metrics, Rules: rules, Log: log}),
		Keeper: &history.Keeper{Overlay: o, Peers: pool, Metrics: metrics, Log: log},
		Feed:   feed.New(feed.Config{Site: site, Clock: new(clock.Clock)}),
	})
	return s
}

// connect gives a connection, and a context that bears a token with this cap.
func (s *stand) connect(t *testing.T, maxClass string) (context.Context, *grpc.ClientConn) {
	token, err := s.ring.NewToken(time.Now().Add(time.Hour), maxClass)
	check(t, err)
	conn, err := grpc.NewClient("passthrough:///"+s.Address.String(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(secret.ClientTLS(nil, s.ring.Authorities(), ""))))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token.Reveal()), conn
}

// publish gives the root's answer for each metric. It stays fresh however slow the test is.
func (s *stand) publish(t *testing.T, metrics ...string) {
	for _, metric := range metrics {
		name := aggregate.Topic{Metric: metric, Zone: dht.Root}
		subscription := must(s.Queries.Cache.Subscribe(t.Context(), name, priority.Critical))
		answer := &aggregate.Answer{Topic: name, Spec: s.Overlay.Snapshot().SpecHash(metric), Host: s.site(), Every: time.Hour}
		s.Queries.Cache.Take(overlay.Update{Output: aggregate.Output{Answers: []*aggregate.Answer{answer}}})
		subscription.Close()
	}
}

// fill takes a class's worker and the place in its queue, until release is called.
func (s *stand) fill(t *testing.T, class priority.Class) (release func()) {
	gate := s.gate
	check(t, gate.Enter(t.Context(), class))
	ctx, cancel := context.WithCancel(t.Context())
	var waiter sync.WaitGroup
	waiter.Go(func() {
		for ctx.Err() == nil {
			_ = gate.Enter(ctx, class) // it fails, since the worker is held
		}
	})
	await(t, func() bool { return gate.Waiting(class) == 1 })
	release = sync.OnceFunc(func() {
		cancel()
		waiter.Wait()
		gate.Leave(class)
	})
	t.Cleanup(release)
	return release
}
