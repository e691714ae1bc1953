package serve

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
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
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/query/admission"
)

// A stand serves the public service over TLS, as a node does, but its engine
// stands still: the test gives the answers. Each class has one worker, and one
// place in its queue.
type stand struct {
	Node
	ring      secret.Ring
	guard     *secure.Guard
	answers   *Answers
	admission *Admission
	dials     atomic.Int64

	mu    sync.Mutex
	state State
}

func (s *stand) Inspect(_ context.Context, f func(State)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.state)
	return nil
}

func (s *stand) Status(context.Context) (*treelinev1.StatusResponse, error) {
	return &treelinev1.StatusResponse{}, nil
}

func (s *stand) Catalog() *metric.Catalog {
	l, _ := ledger.Open(nil) // with no store, nothing can fail
	return metric.NewCatalog(s.state.Specs, l, nil, "", nil)
}

func (s *stand) Send(_ string, send func()) { send() }

func (s *stand) Dial(ctx context.Context, address string) (net.Conn, error) {
	s.dials.Add(1)
	return new(net.Dialer).DialContext(ctx, "tcp", address)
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

// stateOf is what a site knows that has met the others.
func stateOf(t *testing.T, site dht.Site, others ...dht.Site) State {
	s := State{Site: site, Specs: builtin.Specs(time.Minute), ClassOf: builtin.Class}
	var err error
	s.Engine, err = aggregate.NewEngine(aggregate.Config{Site: site, Specs: s.Specs})
	check(t, err)
	s.Roster, err = dht.NewRoster(append(others, site)...)
	check(t, err)
	s.Addresses = map[dht.Site]netip.AddrPort{site: {}}
	for _, other := range others {
		s.Addresses[other] = netip.AddrPort{}
	}
	return s
}

func startStands(t *testing.T, sites ...dht.Site) (stands []*stand) {
	ring, file := secret.Ring{secret.New()}, filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(file, []byte(ring[0].Reveal()), 0o600))
	addresses, listeners := map[dht.Site]netip.AddrPort{}, map[dht.Site]net.Listener{}
	for _, site := range sites {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		listeners[site], addresses[site] = listener, listener.Addr().(*net.TCPAddr).AddrPort()
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, site := range sites {
		s := &stand{ring: ring, state: stateOf(t, site, slices.DeleteFunc(slices.Clone(sites), func(other dht.Site) bool { return other == site })...)}
		s.state.Addresses, s.answers = addresses, NewAnswers(s)
		var err error
		s.guard, err = secure.Open(secure.Config{
			Site: site, SecretFile: file, Revoked: func(string) bool { return false }, Log: slog.New(slog.DiscardHandler),
		})
		check(t, err)
		one := [...]int{1, 1, 1}
		pool := peers.NewPool(link.Dialer{Guard: s.guard, Network: s}, func(site dht.Site) netip.AddrPort { return addresses[site] })
		running.Go(func() { _ = pool.Run(t.Context()) })
		s.admission, err = NewAdmission(s, pool, admission.Config{Workers: 3, Weights: one, Queues: one, NoLending: true})
		check(t, err)
		server := grpc.NewServer(s.guard.ServerOptions()...)
		Register(server, s, s.answers, s.admission)
		running.Go(func() { _ = Run(t.Context(), server, listeners[site]) })
		running.Go(func() { _ = s.admission.Run(t.Context()) })
		await(t, func() bool {
			s.admission.relay.mu.Lock()
			defer s.admission.relay.mu.Unlock()
			return len(s.admission.relay.peers) == len(sites)-1
		})
		stands = append(stands, s)
	}
	return stands
}

// connect gives a connection, and a context that bears a token with this cap.
func (s *stand) connect(t *testing.T, maxClass string) (context.Context, *grpc.ClientConn) {
	token, err := s.ring.NewToken(time.Now().Add(time.Hour), maxClass)
	check(t, err)
	conn, err := grpc.NewClient("passthrough:///"+s.state.Addresses[s.state.Site].String(), grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(secret.ClientTLS(nil, s.ring.Authorities(), ""))))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token.Reveal()), conn
}

// publish gives the root's answer for each metric. It stays fresh however slow the test is.
func (s *stand) publish(t *testing.T, metrics ...string) {
	for _, metric := range metrics {
		name := aggregate.Topic{Metric: metric, Zone: dht.Root}
		followed, err := s.answers.follow(t.Context(), name, admission.Critical)
		check(t, err)
		s.answers.Publish([]*aggregate.Answer{{Topic: name, Spec: s.state.hashOf(name.Metric), Host: s.state.Site, Every: time.Hour}})
		s.answers.leave(followed)
	}
}

// fill takes a class's worker and the place in its queue, until release is called.
func (s *stand) fill(t *testing.T, class admission.Class) (release func()) {
	gate := s.admission.gate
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
