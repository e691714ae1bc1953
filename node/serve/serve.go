// Package serve is a node's face: gRPC, the same calls as JSON over HTTP, /metrics and the page.
//
// It owns the ports, and the table in calls.go that says who may make each call and how it is
// admitted. It keeps no state. A handler parses a request, hands it to the part of the node
// that does the work, and words the result. It may touch any part of the node but the wiring.
//
// To add a call: declare it in its .proto, write its handler, and give it a row in that table.
package serve

import (
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/relay"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/metric/trees"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/flood/floods"
)

// Parts are those of a node that a Server speaks for.
type Parts struct {
	Address netip.AddrPort // of the gRPC port, as peers reach it
	Page    string         // the URL with which links to the web page begin; it may be empty
	Log     *slog.Logger

	Guard   *secure.Guard
	Gossip  *gossip.Gossip
	Router  *relay.Router
	Ledger  *ledger.Ledger
	Overlay *overlay.Overlay
	Metrics *metric.Catalog
	Rules   *catalog.Catalog
	Serves  *serves.Catalog
	Floods  *floods.Catalog
	Alerts  *alert.Service
	Queries *query.Service
	Keeper  *history.Keeper
	Kept    *kept.Store // nil if the node keeps no flows
	Trees   *trees.Follower
	Feed    *feed.Feed
}

// A Server serves one node's clients and peers.
type Server struct {
	Parts
	started  time.Time
	serving  chan struct{} // closed once gRPC is served
	refusals *rate.Limiter // paces the log of refused changes
}

// New returns a server that has no port yet.
func New(parts Parts) *Server {
	return &Server{
		Parts: parts, started: time.Now(), serving: make(chan struct{}),
		refusals: rate.NewLimiter(rate.Every(refusalEvery), refusalBurst),
	}
}

func (s *Server) site() dht.Site { return s.Overlay.Snapshot().Site }

func invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

func unavailable(err error) error { return status.Error(codes.Unavailable, err.Error()) }
