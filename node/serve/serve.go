// Package serve is a node's gRPC face: the public services, with admission,
// reflection and health, and the service that peers use.
package serve

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/ruleset"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// MaxCalls is the most calls in progress on one connection. More wait at the client.
const MaxCalls = 4096

// A Node is what the services need of the node that they speak for.
type Node interface {
	// Inspect runs f with sole use of the node's state. It must be quick.
	Inspect(ctx context.Context, f func(State)) error
	Status(ctx context.Context) (*treelinev1.StatusResponse, error)
	Ledger() *ledger.Ledger
	Relearn(ctx context.Context) error
	Catalog() *metric.Catalog
	Rules() *ruleset.Catalog
	RecordEvents(events []*treelinev1.Event) (dht.Site, error)
	RefreshMetrics(ctx context.Context) error
	Record(m *metric.Metric, points []metric.Point) (dht.Site, error)
	// Read waits for a tick, and reads the site's window of the spec with that hash.
	Read(ctx context.Context, spec uint64, tick aggregate.Tick, keys []string) (aggregate.Report, error)
	Now() time.Time
	Keeper() *Keeper
}

// A target is a node to call.
type target struct {
	site    dht.Site
	address netip.AddrPort
}

// State is a node's knowledge at one moment.
type State struct {
	Site    dht.Site
	Specs   []aggregate.Spec
	ClassOf func(metric string) string // of its queries
	Engine  *aggregate.Engine
	gossip.Membership
	Rules      *ruleset.Set                // whose trees the engine has
	RuleStatus map[uint64]siterules.Status // as of the site's last tick
}

// NewServer returns a server with the peer service. Without a node it only
// accepts streams.
func NewServer(links *overlay.Overlay, node Node, options ...grpc.ServerOption) *grpc.Server {
	options = append(options, grpc.MaxConcurrentStreams(MaxCalls), grpc.WaitForHandlers(true))
	server := grpc.NewServer(append(options, link.ServerOptions()...)...)
	peerv1.RegisterPeerServer(server, &peer{links: links, node: node})
	return server
}

// Register adds the public services to a server.
func Register(server *grpc.Server, node Node, answers *Answers, admission *Admission) {
	treelinev1.RegisterTreelineServer(server, NewLocal(node, answers, admission).admitted)
	treelinev1.RegisterAdminServer(server, &admin{node: node})
	treelinev1.RegisterMetricsServer(server, &metrics{node: node, admission: admission})
	treelinev1.RegisterHistoryServer(server, &past{node: node, admission: admission})
	treelinev1.RegisterAlertsServer(server, &alerts{node: node, admission: admission})
	treelinev1.RegisterRulesServer(server, &ruleFiles{node: node, answers: answers, admission: admission})
	checks := health.NewServer()
	checks.SetServingStatus(treelinev1.Treeline_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
}

// Run serves until ctx is done. It does not wait for streams, which never end.
func Run(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// inspect is Node.Inspect for an f that can fail, with every error a gRPC status.
func inspect(ctx context.Context, node Node, f func(State) error) (err error) {
	if stopped := node.Inspect(ctx, func(s State) { err = f(s) }); stopped != nil {
		return unavailable(stopped)
	}
	return err
}

func unavailable(err error) error { return status.Error(codes.Unavailable, err.Error()) }

// parseTopic tidies a metric and zone as a person typed them.
func parseTopic(metric, zone string) (aggregate.Topic, error) {
	metric = spelling.Tidy(metric)
	vertex, err := parseZone(zone)
	return aggregate.Topic{Metric: metric, Zone: vertex}, err
}

func parseZone(text string) (dht.Vertex, error) {
	zone, err := dht.ParseZone(text)
	if err != nil {
		return "", status.Error(codes.InvalidArgument, err.Error())
	}
	return zone, nil
}

func (s State) checkTopic(topic aggregate.Topic) error {
	var names []string
	for _, spec := range s.Specs {
		if spec.Name == topic.Metric {
			return s.checkZone(topic.Zone)
		}
		names = append(names, spec.Name)
	}
	return status.Errorf(codes.NotFound, "unknown metric %.64q; the metrics are %s", topic.Metric, strings.Join(names, ", "))
}

func (s State) checkZone(zone dht.Vertex) error {
	view := s.Engine.View()
	if view.Has(zone) {
		return nil
	}
	const mostNamed = 8
	zones := api.Strings[string](view.Zones())
	if len(zones) > mostNamed {
		zones = append(zones[:mostNamed], "...")
	}
	return status.Errorf(codes.NotFound, "unknown zone or site %q; the zones are %s, and \"treeline sites\" lists the sites", zone, strings.Join(zones, ", "))
}

// hashOf is 0 for a metric that the node lacks.
func (s State) hashOf(metric string) uint64 {
	for i := range s.Specs {
		if s.Specs[i].Name == metric {
			return s.Specs[i].Hash()
		}
	}
	return 0
}
