// Package alert tells an operator's receivers when answers cross a limit, or rules
// derive an event. It owns the ledger's entries of the kinds Alert, Firing and Doubted.
// It reads the overlay's snapshot and the cache of answers, calls peers through the
// pool, and posts to receivers.
//
// An alert goes this way. Its rule is applied at any node, and spreads in the ledger
// (catalog.go). One node, the sender, runs an evaluator for each rule (sender.go). That
// subscribes to the rule's answers or events, has package judge weigh them, and posts
// the notices that are owed (evaluator.go). Before it posts, it writes a checkpoint of
// what is firing to the ledger (checkpoint.go). When the sender fails, a standby takes
// over and goes on from the checkpoints (failover.go).
//
// The sender also runs package incident's recorder, with or without alerts. Evaluators report to it
// what fires, and take from it the explanations for their notices (report.go).
//
// A receiver's URL may hold a credential. No error, log or response has any of it.
package alert

import (
	"log/slog"
	"net/http"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/flood"
)

// Config has the parts of a node that its alerts use.
type Config struct {
	Ledger  *ledger.Ledger
	Overlay *overlay.Overlay
	Peers   *peers.Pool
	Cache   *query.Cache
	Metrics *metric.Catalog
	Rules   *catalog.Catalog
	Log     *slog.Logger
	// FloodSettings gives the cluster's.
	FloodSettings func() *flood.Settings

	// These are for incidents.
	Records   incident.Records
	Explainer incident.Explainer
	Page      string // the URL of the web page; empty if it is not known
}

// A Service is the alerts of one node. It is safe for concurrent use.
type Service struct {
	*registry.Registry[*revision, revisions]

	config    Config
	site      dht.Site
	receivers http.RoundTripper
	stalls    stallDetector
}

// New returns a service that manages alerts. It sends none until Run.
func New(config Config) *Service {
	return &Service{
		Registry:  newRegistry(config.Ledger),
		config:    config,
		site:      config.Overlay.Snapshot().Site,
		receivers: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	}
}

func (s *Service) now() aggregate.Tick { return aggregate.Tick(s.config.Overlay.Now().Unix()) }
