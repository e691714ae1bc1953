// Package demo plays the evening of a festival on a testnet of 12 sites, and
// holds what the nodes answer to the exact values that its generators know.
//
// It learns everything about the cluster as any client would, through api.Client.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

const (
	// history covers an answer's window, its age, and how far a generator runs ahead.
	history = Window + 20*time.Second
	// mostLag is how far behind the nodes a scene may be.
	mostLag = 3 * time.Second
	// overtime is how long an evening may outlast its duration, waiting for a first value to check.
	overtime = 10 * time.Second
	// surveyTimeout is how long a node may take over its status.
	surveyTimeout = 10 * time.Second
)

// metrics are those whose answers at the root are followed.
var metrics = []string{"top_dst", "traffic", "congested_sites", "congested_areas", "rtt", "retransmits", "fin_no_ack"}

// Config sets up a run.
type Config struct {
	Seed     uint64
	Duration time.Duration // of the evening; 0 has no end
}

// Run starts the nodes, and calls show with a scene for each tick, until the
// duration is over or ctx is done. It leaves no process behind. An exact value
// outside its range is an error, though not one that ends the run early. So is
// a run that has shown no check at all.
func Run(ctx context.Context, config Config, show func(*Scene) error) error {
	if config.Duration < 0 {
		return fmt.Errorf("bad --duration %v; give a time like 60s, or 0 to run until interrupted", config.Duration)
	}
	e := &evening{
		config: config, start: time.Now().Truncate(time.Second).Add(time.Second),
		auditor: auditor{generators: map[string]*traffic.Generator{}}, answers: map[string]*Checked{}, own: ownAnswers{},
	}
	err := e.run(ctx, show)
	if ctx.Err() != nil {
		err = nil
	}
	if err == nil && !e.showedCheck {
		err = errNoCheck
	}
	return cmp.Or(e.verdict(), err)
}

var errNoCheck = errors.New("the demo ended before it had checked any value, so it has shown nothing; " +
	"let it run for longer, or on a less busy machine")

// An evening is one run.
type evening struct {
	config  Config
	start   time.Time
	nodes   []testnet.Node
	clients []*api.Client       // of each node
	answers map[string]*Checked // the root's, by metric
	own     ownAnswers
	events  unshownEvents
	flood   *treelinev1.Incident
	served  bool // the cluster has taken what the sites serve
	auditor
	showedCheck bool // whether a scene has told of a checked value
}

func (e *evening) isOver(elapsed time.Duration) bool {
	if !e.showedCheck {
		elapsed -= overtime
	}
	return e.config.Duration > 0 && elapsed >= e.config.Duration
}

func (e *evening) run(ctx context.Context, show func(*Scene) error) error {
	var sites []testnet.Site
	for i, t := range towns {
		config := traffic.Config{Seed: e.config.Seed, Site: i, Start: e.start, Settings: t.settings, History: history}
		generator := traffic.New(config)
		e.generators[string(t.site)] = generator
		sites = append(sites, testnet.Site{Name: t.site, Feed: generator.Feed})
	}
	flows, err := os.MkdirTemp("", "treeline-demo-")
	if err != nil {
		return fmt.Errorf("no place for the sites' flows: %w; set TMPDIR to a folder that can be written", err)
	}
	defer os.RemoveAll(flows)
	cluster, err := testnet.Up(ctx, testnet.Config{Sites: sites, Window: Window, Start: e.start, KeepIn: flows})
	if err != nil {
		return err
	}
	defer cluster.Close()
	e.nodes = cluster.Nodes()
	for _, node := range e.nodes {
		client, err := api.Dial(node.Listen)
		if err != nil {
			return err
		}
		defer client.Close()
		e.clients = append(e.clients, client)
	}

	// The first task to end stops the others, and its reason is the run's.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	arrivals, derived := make(chan *treelinev1.Answer), make(chan *treelinev1.EventTick)
	defaultEvents := e.clients[0].WatchEvents(ctx, &treelinev1.WatchEventsRequest{Rules: "default"})
	tasks := []func() error{
		func() error { return cluster.Wait(ctx) },
		func() error { return e.play(ctx, arrivals, derived, show) },
		func() error { return follow(ctx, defaultEvents, derived) },
	}
	watch := func(client *api.Client, metric string, zone dht.Vertex) {
		request := &treelinev1.QueryRequest{Metric: metric, Zone: string(zone)}
		tasks = append(tasks, func() error { return follow(ctx, client.Watch(ctx, request), arrivals) })
	}
	for _, metric := range metrics {
		watch(e.clients[0], metric, dht.Root)
	}
	// Asking a node about its own site sends nothing between nodes, so it adds nothing to the cost.
	for i, node := range e.nodes {
		watch(e.clients[i], "top_dst", node.Site.Vertex())
	}
	ended := make(chan error, len(tasks))
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { ended <- task() })
	}
	err = <-ended
	stop()
	running.Wait()
	return err
}

func follow[Message any](ctx context.Context, watch iter.Seq2[Message, error], arrivals chan<- Message) error {
	for message, err := range watch {
		if err != nil {
			return err
		}
		select {
		case arrivals <- message:
		case <-ctx.Done():
		}
	}
	return nil
}

// play checks every answer of the root, and makes a scene of each tick of top_dst.
func (e *evening) play(
	ctx context.Context, arrivals <-chan *treelinev1.Answer, derived <-chan *treelinev1.EventTick,
	show func(*Scene) error,
) error {
	for shown := e.start; !e.isOver(shown.Sub(e.start)); {
		select {
		case answer := <-arrivals:
			if answer.GetZone() == string(dht.Root) {
				e.answers[answer.GetMetric()] = e.check(answer)
			} else {
				e.own.add(answer)
			}
		case tick := <-derived:
			e.events.add(tick)
		case <-ctx.Done():
			return ctx.Err()
		}
		root := e.answers["top_dst"]
		if root == nil || !root.GetTime().AsTime().After(shown) || !e.own.caughtUp(root.Answer) {
			continue
		}
		statuses, err := e.survey(ctx)
		if err != nil {
			return err
		}
		shown = root.GetTime().AsTime()
		// States from now must not stand beside a tick from long ago.
		if statuses[0].GetTick().AsTime().Sub(shown) > mostLag {
			continue
		}
		e.showedCheck = e.Checked > 0
		elapsed := shown.Sub(e.start)
		e.applyServes(ctx)
		e.followFlood(ctx, elapsed)
		scene := &Scene{
			Time:             shown,
			Elapsed:          elapsed,
			Story:            story(elapsed - time.Second),
			Address:          e.nodes[0].Listen,
			Page:             e.nodes[0].Page(),
			Sites:            statuses,
			Answers:          maps.Clone(e.answers),
			Hitters:          e.own.hitters(root, len(e.nodes)),
			Flood:            e.flood,
			Audit:            e.Audit,
			Events:           e.events.list,
			EventsArePartial: e.events.arePartial,
		}
		if err := show(scene); err != nil {
			return err
		}
		e.events.list, e.events.arePartial = nil, false
	}
	return nil
}

func (e *evening) survey(ctx context.Context) ([]*treelinev1.StatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	statuses := make([]*treelinev1.StatusResponse, len(e.clients))
	var calls errgroup.Group
	for i, client := range e.clients {
		calls.Go(func() (err error) {
			statuses[i], err = client.Status(ctx, &treelinev1.StatusRequest{})
			return err
		})
	}
	return statuses, calls.Wait()
}
