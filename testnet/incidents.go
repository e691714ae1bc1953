package testnet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/query/ask"
	"github.com/treeline-net/treeline/node/query/explain"
	"github.com/treeline-net/treeline/node/query/walk"
)

// ReplayIncidents is Replay for the incidents that a live cluster would have raised, the earliest first.
// The sites keep their flows in a temporary folder, to explain the floods. Answers may be nil.
func ReplayIncidents(ctx context.Context, config ReplayConfig) (all []*treelinev1.Incident, err error) {
	if !config.Unexplained {
		config.keepIn, err = os.MkdirTemp("", "treeline-replay-")
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(config.keepIn)) }()
	}

	log, also := incident.NewLog(nil), config.Answers
	config.busy = log.Busy
	config.Answers = func(answers []*aggregate.Answer) error {
		log.Take(answers)
		if also == nil {
			return nil
		}
		return also(answers)
	}
	r := &replay{ReplayConfig: config}
	if err := r.run(ctx); err != nil {
		return nil, err
	}
	flows, err := openFolders(config)
	if err != nil {
		return nil, err
	}
	return log.Finish(r.lastPacket, func(i *incident.Incident) (*incident.Incident, error) {
		if config.Unexplained {
			return nil, nil
		}
		found, err := incident.Explainer{Flows: flows}.Explain(ctx, i, mask.None)
		if err != nil && ctx.Err() == nil {
			config.Warn(fmt.Sprintf("the flood on %s is not explained: %v", i.GetTarget(), err))
			return nil, nil
		}
		return found, err
	})
}

func (c ReplayConfig) folderOf(site dht.Site) string {
	if c.keepIn == "" {
		return ""
	}
	place := slices.IndexFunc(c.Captures, func(c Capture) bool { return c.Site == site })
	return filepath.Join(c.keepIn, fmt.Sprint(place))
}

// folders answers questions from the flows that the sites of a replay have kept, as their cluster would.
type folders struct {
	first dht.Site
	view  dht.View
	sites map[dht.Site]*ask.Site
}

func openFolders(config ReplayConfig) (explain.Asker, error) {
	f := &folders{first: config.Captures[0].Site, sites: map[dht.Site]*ask.Site{}}
	var names []dht.Site
	for _, c := range config.Captures {
		site := &ask.Site{Name: c.Site, FlowKey: func() uint64 { return 0 }}
		site.Scan = func(ctx context.Context, q *scan.Question, progress kept.Progress) (*kept.Answer, error) {
			return kept.Ask(ctx, config.folderOf(c.Site), q, progress)
		}
		f.sites[c.Site], names = site, append(names, c.Site)
	}
	roster, err := dht.NewRoster(names...)
	f.view = dht.View{Shape: dht.NewShape(roster)}
	return f, err
}

func (f *folders) node(site dht.Site) walk.Node {
	return walk.Node{Site: site, View: f.view, Call: f.call}
}

func (f *folders) call(
	ctx context.Context, host dht.Site, request *peerv1.WalkRequest, receive func(*peerv1.WalkResponse),
) error {
	return f.sites[host].Serve(ctx, f.node(host), request, func(response *peerv1.WalkResponse) error {
		receive(response)
		return nil
	})
}

func (f *folders) Ask(ctx context.Context, q *ask.Question, progress ask.Progress) (*treelinev1.FlowAnswer, error) {
	return f.sites[f.first].Ask(ctx, f.node(f.first), q, nil, progress)
}

func (f *folders) Draw(ctx context.Context, q *ask.Question, over float64) (*ask.Drawing, error) {
	return f.sites[f.first].Draw(ctx, f.node(f.first), q, nil, over)
}
