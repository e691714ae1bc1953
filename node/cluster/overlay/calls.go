package overlay

import (
	"cmp"
	"context"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

// Accept runs a stream that a peer has opened, until either end drops it.
func (o *Overlay) Accept(stream peerv1.Peer_LinkServer) error { return o.links.Accept(stream) }

// SetTrees replaces the trees, and tells the observers of those that start again or end.
// A tree of rules whose spec stays the same keeps the host that it has.
func (o *Overlay) SetTrees(ctx context.Context, specs []aggregate.Spec, rules []RuleHost) error {
	var refused error
	stopped := o.do(ctx, func() {
		before := o.Snapshot()
		refused = o.setTrees(specs, rules)
		o.notify(compareTrees(before, o.Snapshot()))
	})
	return cmp.Or(stopped, refused)
}

func (o *Overlay) setTrees(specs []aggregate.Spec, rules []RuleHost) error {
	hashes := map[aggregate.Tree]uint64{}
	for i := range specs {
		hashes[specs[i].Tree()] = specs[i].Hash()
	}
	var hosts []aggregate.EventHost
	for _, host := range rules {
		hosts = append(hosts, host)
		hashes[host.Spec().Tree()] = host.Spec().Hash()
	}
	if err := o.engine.SetSpecs(o.Now(), specs); err != nil {
		return err
	}
	if err := o.engine.SetEventTrees(o.Now(), hosts...); err != nil {
		return err
	}
	o.publish(func(s *Snapshot) { s.Specs, s.Hashes = specs, hashes })
	return nil
}

func compareTrees(before, after *Snapshot) (update Update) {
	for tree, old := range before.Hashes {
		hash, kept := after.Hashes[tree]
		if !kept {
			update.Deleted = append(update.Deleted, tree)
		} else if hash != old {
			update.Replaced = append(update.Replaced, tree)
		}
	}
	return update
}

// BeginTick must return before the site closes its windows, since the engine looks up keys in them until then.
func (o *Overlay) BeginTick(ctx context.Context) error { return o.do(ctx, o.engine.LetGo) }

// CloseTick hands the engine the site's windows, which have just closed a tick, and what its
// rules made of that tick, so that they share a frame. The caller may give the windows input again
// once it returns.
func (o *Overlay) CloseTick(ctx context.Context, windows []*aggregate.Window, batches ...aggregate.SiteBatch) error {
	return o.do(ctx, func() {
		o.closeTick(windows)
		for _, batch := range batches {
			o.engine.CloseEvents(o.Now(), batch)
		}
	})
}

// ReplayTick is CloseTick for a replay. Its channel is closed once the site has the
// tick's grants, and the observers have had its answers.
func (o *Overlay) ReplayTick(ctx context.Context, windows []*aggregate.Window) (<-chan struct{}, error) {
	granted := make(chan struct{})
	return granted, o.do(ctx, func() {
		o.closeTick(windows)
		o.granted = granted
	})
}

func (o *Overlay) closeTick(windows []*aggregate.Window) {
	for _, w := range windows {
		o.engine.Close(o.Now(), w)
	}
}

// Restart drops every tick and stream, as is needed after the clock has been set.
func (o *Overlay) Restart(ctx context.Context) error { return o.do(ctx, o.engine.Restart) }

// Ask makes the updates bring a topic's answers, if wanted says so. That runs between
// two updates, so an observer's own list of topics stays in step with the engine's.
func (o *Overlay) Ask(ctx context.Context, topic aggregate.Topic, wanted func() bool) error {
	return o.do(ctx, func() {
		if wanted() {
			o.engine.Ask(topic)
		}
	})
}

// StopAsking undoes Ask for the topics that unwanted gives, which runs between two updates.
func (o *Overlay) StopAsking(ctx context.Context, unwanted func() []aggregate.Topic) error {
	return o.do(ctx, func() {
		for _, topic := range unwanted() {
			o.engine.StopAsking(topic)
		}
	})
}

// Children lists who reports to this node in a tree, with the hash of the tree's spec.
func (o *Overlay) Children(ctx context.Context, tree string) (children []aggregate.Child, spec uint64, err error) {
	err = o.do(ctx, func() { children, spec = o.engine.Children(tree), o.Snapshot().SpecHash(tree) })
	return children, spec, err
}

// ViewFor is the snapshot's view for one tree, in which hosts on another spec are down too.
func (o *Overlay) ViewFor(ctx context.Context, tree string) (view dht.View, err error) {
	err = o.do(ctx, func() { view = o.engine.ViewFor(tree) })
	return view, err
}

// FirstTick is the one at which the site will first read a metric, or 0 if it has before.
func (o *Overlay) FirstTick(ctx context.Context, metric string) (first aggregate.Tick, err error) {
	err = o.do(ctx, func() { first = o.engine.FirstTick(o.Now(), metric) })
	return first, err
}

// InspectRules shows visit the host of a file of rules, if there is one. It must not keep it.
func (o *Overlay) InspectRules(ctx context.Context, name string, visit func(RuleHost)) error {
	return o.do(ctx, func() {
		if host := o.ruleHost(name); host != nil {
			visit(host)
		}
	})
}

// DescribeLinks fills in what a node's status says about its streams.
func (o *Overlay) DescribeLinks(ctx context.Context, status *treelinev1.StatusResponse) error {
	return o.do(ctx, func() { o.links.Describe(status) })
}
