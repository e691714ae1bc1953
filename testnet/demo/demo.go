// Package demo plays the evening of a festival on a testnet of 12 sites, and
// holds what the nodes answer to the exact values that its generators know.
//
// It learns everything about the cluster as any client would, through api.Client.
package demo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

const (
	// history covers an answer's window, its age, and how far a generator runs ahead.
	history = Window + 20*time.Second
	// surveyTimeout outlasts a node's own wait for an answer.
	surveyTimeout = 10 * time.Second
)

// metrics are those whose answers at the root are followed.
var metrics = []string{"top_dst", "traffic", "congested_sites", "rtt", "retransmits", "fin_no_ack"}

// Config sets up a run.
type Config struct {
	Seed     uint64
	Duration time.Duration // of the evening; 0 has no end
}

// Run starts the nodes, and calls show with a scene for each tick, until the
// duration is over or ctx is done. It leaves no process behind. An exact value
// outside its range is an error, though not one that ends the run early.
func Run(ctx context.Context, config Config, show func(*Scene) error) error {
	if config.Duration < 0 {
		return fmt.Errorf("bad --duration %v; give a time like 60s, or 0 to run until interrupted", config.Duration)
	}
	e := &evening{
		config: config, start: time.Now().Truncate(time.Second).Add(time.Second),
		auditor: auditor{generators: map[string]*traffic.Generator{}}, answers: map[string]*Checked{},
	}
	err := e.run(ctx, show)
	switch {
	case e.Outside > 0:
		first := e.Violations[0]
		return fmt.Errorf("%d of %d exact values were outside their ranges, which is a bug in Treeline; the first was %s %s at %s: %g, not %g to %g",
			e.Outside, e.Checked, first.Metric, first.Name, first.Time.Format(time.RFC3339), first.Exact, first.Lo, first.Hi)
	case ctx.Err() == nil:
		return err
	}
	return nil
}

// An evening is one run.
type evening struct {
	config  Config
	start   time.Time
	nodes   []testnet.Node
	clients []*api.Client // of each node
	answers map[string]*Checked
	auditor
}

func (e *evening) run(ctx context.Context, show func(*Scene) error) error {
	var sites []testnet.Site
	for i, t := range towns {
		generator := traffic.New(traffic.Config{Seed: e.config.Seed, Site: i, Start: e.start, Settings: t.settings, History: history})
		e.generators[string(t.site)] = generator
		sites = append(sites, testnet.Site{Name: t.site, Feed: generator.Feed})
	}
	cluster, err := testnet.Up(ctx, testnet.Config{Sites: sites, Window: Window, Start: e.start})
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
	arrivals, ended := make(chan *treelinev1.Answer), make(chan error)
	tasks := []func() error{
		func() error { return cluster.Wait(ctx) },
		func() error { return e.play(ctx, arrivals, show) },
	}
	for _, metric := range metrics {
		tasks = append(tasks, func() error { return follow(ctx, e.clients[0], metric, arrivals) })
	}
	for _, task := range tasks {
		go func() { ended <- task() }()
	}
	err = <-ended
	stop()
	for range len(tasks) - 1 {
		<-ended
	}
	return err
}

func follow(ctx context.Context, client *api.Client, metric string, arrivals chan<- *treelinev1.Answer) error {
	for answer, err := range client.Watch(ctx, &treelinev1.QueryRequest{Metric: metric}) {
		if err != nil {
			return err
		}
		select {
		case arrivals <- answer:
		case <-ctx.Done():
		}
	}
	return nil
}

// play checks every answer, and makes a scene of each tick of top_dst.
func (e *evening) play(ctx context.Context, arrivals <-chan *treelinev1.Answer, show func(*Scene) error) error {
	for {
		var answer *treelinev1.Answer
		select {
		case answer = <-arrivals:
		case <-ctx.Done():
			return ctx.Err()
		}
		e.answers[answer.GetMetric()] = e.check(answer)
		if answer.GetMetric() != "top_dst" || !answer.GetTime().AsTime().After(e.start) {
			continue
		}
		scene, err := e.survey(ctx)
		if err != nil {
			return err
		}
		if err := show(scene); err != nil || e.config.Duration > 0 && scene.Elapsed >= e.config.Duration {
			return err
		}
	}
}

// survey asks every node for its status and its own heavy hitters. Asking a node
// about its own site sends nothing between nodes, so it adds nothing to the cost.
func (e *evening) survey(ctx context.Context) (*Scene, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	statuses, own := make([]*treelinev1.StatusResponse, len(e.nodes)), make([]*treelinev1.Answer, len(e.nodes))
	var calls errgroup.Group
	for i, client := range e.clients {
		calls.Go(func() (err error) {
			if own[i], err = client.Query(ctx, &treelinev1.QueryRequest{Metric: "top_dst", Zone: string(e.nodes[i].Site)}); err == nil {
				statuses[i], err = client.Status(ctx, &treelinev1.StatusRequest{})
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	root := e.answers["top_dst"]
	tick := root.GetTime().AsTime()
	audit := e.Audit
	audit.Violations = slices.Clone(audit.Violations)
	return &Scene{
		Time: tick, Elapsed: tick.Sub(e.start), Story: story(tick.Sub(e.start) - time.Second), Address: e.nodes[0].Listen,
		Sites: statuses, Answers: maps.Clone(e.answers), Hitters: hitters(root, own), Audit: audit,
	}, nil
}
