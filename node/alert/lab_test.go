package alert

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/test/bufconn"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident/incidenttest"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/sleep"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newConfig gives the parts of a node that has an empty ledger and no peers.
func newConfig(t *testing.T, site dht.Site, log *slog.Logger) Config {
	l, err := ledger.Open(nil)
	must(t, err)
	rules := catalog.New(l, log)
	metrics := metric.NewCatalog(builtin.Specs(time.Minute), l, rules, "", log)
	o, err := overlay.New(overlay.Config{Site: site, Specs: metrics.Current().Specs(), Clock: &clock.Clock{}, Log: log})
	must(t, err)
	return Config{
		Ledger: l, Overlay: o, Cache: query.NewCache(o, rules), Metrics: metrics, Rules: rules, Log: log,
		Records: &incidenttest.Records{}, Page: "https://noc.example.net/", FloodSettings: func() *flood.Settings { return nil },
	}
}

func newService(t *testing.T) *Service {
	return New(newConfig(t, "jp/a", slog.New(slog.DiscardHandler)))
}

// A lab is a cluster in virtual time. Its nodes have real ledgers, caches and pools, and
// call each other by gRPC. The lab plays the receivers, makes up the answers of traffic, and
// carries entries one hop in each round. Gossip finds nobody dead unless a test says so,
// as in a cluster so large that it takes too long.
type lab struct {
	*testing.T
	nodes   []*labNode // in rank
	roster  dht.Roster
	records incidenttest.Records
	running sync.WaitGroup

	mu       sync.Mutex
	broken   map[[2]*labNode]bool
	lacking  bool   // answers lack a site
	refusing bool   // receivers hear notices, and answer 503
	flooded  string // the target of a flood, if any
	hanging  string // the path of a receiver that never answers
	heard    []posted
}

type labNode struct {
	*Service
	lab  *lab
	stop func()

	// The lab's lock guards these.
	silent  bool // nothing gets to it or from it
	walled  bool // it reaches no receiver
	relayed int  // posts that it was asked to make
	log     strings.Builder
}

type posted struct {
	notice
	path    string
	arrived time.Time
}

const gossipRound = 200 * time.Millisecond

func inLab(t *testing.T, size int, test func(*lab)) {
	clocktest.Run(t, func(t *testing.T) {
		l := &lab{T: t, broken: map[[2]*labNode]bool{}}
		var err error
		l.roster, err = dht.NewRoster([]dht.Site{"a", "b", "c", "d", "e", "f"}[:size]...)
		must(t, err)
		for _, site := range dht.NewShape(l.roster).Rank(rankName, dht.Root) {
			l.nodes = append(l.nodes, l.newNode(site))
		}
		t.Cleanup(l.running.Wait)
		l.findDown()
		for _, n := range l.nodes {
			n.start()
		}
		l.every(gossipRound, l.gossip)
		l.every(time.Second, l.answer)
		test(l)
	})
}

func (l *lab) newNode(site dht.Site) *labNode {
	n := &labNode{lab: l}
	config := newConfig(l.T, site, slog.New(slog.NewTextHandler(n, nil)))
	config.Peers = peers.NewPool(link.Dialer{Connect: n.connect}, func(site dht.Site) netip.AddrPort {
		place := slices.IndexFunc(l.nodes, func(n *labNode) bool { return n.site == site })
		return netip.AddrPortFrom(netip.IPv6Loopback(), uint16(place))
	})
	config.Records, config.Explainer.Flows = &l.records, hangingFlows{}
	n.Service = New(config)
	n.receivers = n
	l.running.Go(func() { _ = config.Overlay.Run(l.Context()) })
	l.running.Go(func() { _ = config.Peers.Run(l.Context()) })
	return n
}

func (l *lab) every(interval time.Duration, do func()) {
	l.running.Go(func() {
		for ctx := l.Context(); ctx.Err() == nil; sleep.For(ctx, interval) {
			do()
		}
	})
}

// with runs f under the lab's lock.
func (l *lab) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *lab) connects(a, b *labNode) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !a.silent && !b.silent && !l.broken[[2]*labNode{a, b}] && !l.broken[[2]*labNode{b, a}]
}

// part breaks every link between two groups of nodes.
func (l *lab) part(these, those []*labNode) {
	for _, a := range these {
		for _, b := range those {
			l.with(func() { l.broken[[2]*labNode{a, b}] = true })
		}
	}
}

func (l *lab) heal() { l.with(func() { clear(l.broken) }) }

func (l *lab) gossip() {
	var entries [][]ledger.Entry
	for _, n := range l.nodes {
		entries = append(entries, n.config.Ledger.All())
	}
	for i, from := range l.nodes {
		for _, to := range l.nodes {
			if l.connects(from, to) {
				to.config.Ledger.Merge(to.config.Ledger.Cluster(), entries[i])
			}
		}
	}
}

// findDown gives every node gossip's verdict.
func (l *lab) findDown(down ...*labNode) {
	m := gossip.Membership{Roster: l.roster, Absent: map[dht.Site]gossip.Reason{}}
	for _, n := range down {
		m.Absent[n.site] = gossip.Down
	}
	for _, n := range l.nodes {
		must(l.T, n.config.Overlay.SetMembership(l.Context(), m))
	}
}

func (l *lab) answer() {
	answer := &aggregate.Answer{
		Topic: aggregate.Topic{Metric: "traffic", Zone: dht.Root},
		Tick:  aggregate.Tick(time.Now().Unix()), Every: time.Second, Sites: 2, Expected: 2,
	}
	floods := *answer
	floods.Metric, floods.Keyed = builtin.Floods, true
	l.with(func() {
		if l.lacking {
			answer.Sites, answer.Missing = 1, dht.Set{"far"}
		}
		if l.flooded != "" {
			floods.Top = []aggregate.KeyRange{{Key: l.flooded + " packets"}}
			floods.Top[0].Lo, floods.Top[0].Hi = 20_000, 20_000
		}
	})
	for _, n := range l.nodes {
		if l.connects(n, n) {
			n.config.Cache.Take(overlay.Update{Output: aggregate.Output{Answers: []*aggregate.Answer{answer, &floods}}})
		}
	}
}

func (l *lab) lack(lacking bool) { l.with(func() { l.lacking = lacking }) }

// apply writes rules at the last node in rank.
func (l *lab) apply(text string) {
	l.Helper()
	_, err := l.nodes[len(l.nodes)-1].Apply(secret.Credential{}, mustRead(l.T, text))
	must(l.T, err)
}

// hear lets time pass, and takes the notices that have arrived since the last call.
func (l *lab) hear(period time.Duration) (heard []posted) {
	time.Sleep(period)
	synctest.Wait()
	l.with(func() { heard, l.heard = l.heard, nil })
	return heard
}

// expect is hear for just these notices, like "firing from 0", which names the sender by its rank.
func (l *lab) expect(period time.Duration, want ...string) []posted {
	l.Helper()
	heard := l.hear(period)
	var got []string
	for _, p := range heard {
		rank := slices.IndexFunc(l.nodes, func(n *labNode) bool { return n.site == p.Sender })
		got = append(got, fmt.Sprint(p.Status, " from ", rank))
	}
	if !slices.Equal(got, want) {
		l.Fatalf("heard %q, want %q", got, want)
	}
	return heard
}

// start runs the node's sender, which has only its ledger of any earlier run.
func (n *labNode) start() {
	ctx, cancel := context.WithCancel(n.lab.Context())
	ended := make(chan struct{})
	n.stop = func() {
		n.lab.with(func() { n.silent = true })
		cancel()
		<-ended
	}
	n.lab.with(func() { n.silent = false })
	n.lab.gossip() // a node fetches the ledger as it joins
	n.stalls = stallDetector{}
	n.lab.running.Go(func() {
		defer close(ended)
		_ = n.Run(ctx)
	})
}

// freeze cuts the node off from answers, peers and receivers. Thawed, it finds that it has stood still.
func (n *labNode) freeze() (thaw func()) {
	frozen := time.Now()
	n.lab.with(func() { n.silent = true })
	return func() {
		n.stalls.mu.Lock()
		n.stalls.running = frozen
		n.stalls.mu.Unlock()
		n.lab.with(func() { n.silent = false })
	}
}

// Write takes the node's log.
func (n *labNode) Write(line []byte) (int, error) {
	n.lab.with(func() { n.log.Write(line) })
	return len(line), nil
}

// RoundTrip plays the receivers.
func (n *labNode) RoundTrip(request *http.Request) (*http.Response, error) {
	var body struct{ Alerts []notice }
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil {
		return nil, err
	}
	l := n.lab
	hangs := false
	l.with(func() { hangs = l.hanging == request.URL.Path })
	if hangs {
		<-request.Context().Done()
		return nil, context.DeadlineExceeded
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if n.silent || n.walled {
		return nil, syscall.EHOSTUNREACH
	}
	for _, notice := range body.Alerts {
		l.heard = append(l.heard, posted{notice, request.URL.Path, time.Now()})
	}
	if l.refusing {
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// connect gives each connection a server of its own, which therefore knows both ends.
func (n *labNode) connect(ctx context.Context, _ dht.Site, address netip.AddrPort) (net.Conn, error) {
	service := &labPeer{from: n, to: n.lab.nodes[address.Port()]}
	listener, server := bufconn.Listen(1<<12), grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, service)
	peerv1.RegisterPeerServer(server, service)
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(n.lab.Context(), server.Stop)
	return listener.DialContext(ctx)
}

type labPeer struct {
	grpc_health_v1.UnimplementedHealthServer
	peerv1.UnimplementedPeerServer
	from, to *labNode
}

// cross holds a call that cannot get through until its caller gives up.
func (p *labPeer) cross(ctx context.Context) error {
	if !p.to.lab.connects(p.from, p.to) {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (p *labPeer) Check(
	ctx context.Context, _ *grpc_health_v1.HealthCheckRequest,
) (*grpc_health_v1.HealthCheckResponse, error) {
	return &grpc_health_v1.HealthCheckResponse{}, p.cross(ctx)
}

func (p *labPeer) Post(ctx context.Context, request *peerv1.PostRequest) (*peerv1.PostResponse, error) {
	if err := p.cross(ctx); err != nil {
		return nil, err
	}
	p.to.lab.with(func() { p.to.relayed++ })
	return &peerv1.PostResponse{}, p.to.PostFor(ctx, request.GetReceiver(), request.GetBody())
}
