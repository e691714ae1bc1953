package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Limits on the trees that an engine computes.
const (
	MaxMetrics    = 300
	MaxEventTrees = 16
)

// recheckInterval is how often a host on another spec is asked whether it still is.
const recheckInterval = time.Second

// SetSpecs replaces the engine's metrics. One whose Hash stays the same keeps its
// tree and takes on its new tolerance. Any other starts from nothing.
func (e *Engine) SetSpecs(now time.Time, specs []Spec) error {
	if len(specs) > MaxMetrics {
		return fmt.Errorf("%d metrics are over the limit of %d", len(specs), MaxMetrics)
	}
	var layouts []*layout
	for _, spec := range specs {
		if err := spec.Validate(); err != nil {
			return err
		}
		layouts = append(layouts, newLayout(spec))
	}
	for _, t := range e.trees {
		if t.layout.tree.OfEvents() {
			layouts = append(layouts, t.layout)
		}
	}
	return e.setTrees(now, layouts)
}

// SetEventTrees is SetSpecs for the trees of events. One whose Hash stays the same keeps
// the host that it has.
func (e *Engine) SetEventTrees(now time.Time, hosts ...EventHost) error {
	if len(hosts) > MaxEventTrees {
		return fmt.Errorf("%d trees of events are over the limit of %d", len(hosts), MaxEventTrees)
	}
	var layouts []*layout
	for _, t := range e.trees {
		if !t.layout.tree.OfEvents() {
			layouts = append(layouts, t.layout)
		}
	}
	for _, host := range hosts {
		if host.Spec().Rules == "" {
			return errors.New("a tree of events needs a name")
		}
		layouts = append(layouts, newEventLayout(host))
	}
	return e.setTrees(now, layouts)
}

// EventHost returns that of the tree of a file of rules, or nil.
func (e *Engine) EventHost(rules string) EventHost {
	if t := e.byName[Tree{Rules: rules}]; t != nil {
		return t.layout.host
	}
	return nil
}

func (e *Engine) setTrees(now time.Time, layouts []*layout) error {
	trees, byName := make([]*tree, len(layouts)), map[Tree]*tree{}
	for i, l := range layouts {
		if byName[l.tree] != nil {
			return fmt.Errorf("two trees are named %q", l.label)
		}
		t := e.byName[l.tree]
		if t == nil || t.layout.hash != l.hash {
			t = newTree(l, e.site)
		}
		trees[i], byName[l.tree] = t, t
	}
	before := e.trees
	e.trees, e.byName, e.reroute, e.carrier = trees, byName, true, nil
	e.hostedWith = map[string]string{} // a new one, since views that were handed out hold the last
	for i, l := range layouts {
		trees[i].layout.Spec = l.Spec
		e.idle = max(e.idle, idleTicks*l.Every+idleMargin)
		if l.CarriesFlows {
			e.carrier = trees[i]
		}
		if l.HostedWith != "" {
			e.hostedWith[l.label] = l.HostedWith
		}
	}
	for _, t := range before {
		if byName[t.layout.tree] != t {
			e.dropTree(now, t)
		}
	}
	return nil
}

func (e *Engine) dropTree(now time.Time, t *tree) {
	name := t.layout.tree
	for _, v := range t.vertices {
		e.withdraw(now, v)
		for _, s := range v.slots {
			e.tellDifference(now, s.peer, name)
		}
	}
	retire(t.vertices...)
	e.local.Reports = slices.DeleteFunc(e.local.Reports, func(r Report) bool { return r.Tree == name })
	e.out.Answers = slices.DeleteFunc(e.out.Answers, func(a *Answer) bool { return a.Tree() == name })
	e.leases.drop(func(topic Topic, _ dht.Site, _ time.Time) bool { return topic.Tree() == name })
	e.asked = slices.DeleteFunc(e.asked, func(a *asking) bool {
		if a.Tree() == name {
			a.renew, a.after = time.Time{}, 0
		}
		return e.byName[a.Tree()] == nil
	})
}

// tellDifference tells a peer that what it has sent is of another spec.
func (e *Engine) tellDifference(now time.Time, peer dht.Site, name Tree) {
	if peer != e.site {
		e.tellVersion(now, peer, name)
		e.links[Stream{peer, true}].differed = true
	}
}

func (e *Engine) tellVersion(now time.Time, peer dht.Site, name Tree) {
	version := Version{Tree: name}
	if t := e.byName[name]; t != nil {
		version.Spec = t.layout.hash
	}
	frame := e.frame(now, Stream{peer, true})
	frame.Versions = append(frame.Versions, version)
}

// mayReportTo holds keys back until their host has said that it has the same spec.
// This node may be the one that has not heard of a mask.
func (e *Engine) mayReportTo(now time.Time, t *tree, host dht.Site) bool {
	if t.layout.Kind != Keyed || host == e.site || e.replay {
		return true
	}
	agreed, asked := t.checked[host]
	if !asked {
		frame := e.frame(now, Stream{Peer: host})
		frame.Checks, t.checked[host] = append(frame.Checks, t.layout.tree), false
	}
	return agreed
}

// takeVersion passes over a host whose cells would mean something else. So one
// odd node loses only itself, even if it is first in rank.
func (e *Engine) takeVersion(now time.Time, host dht.Site, version Version) {
	t := e.byName[version.Tree]
	if t == nil {
		return
	}
	e.reroute = true
	if version.Spec == t.layout.hash {
		t.foreign = t.foreign.Minus(dht.Set{host})
		t.checked[host] = true
		return
	}
	delete(t.checked, host)
	t.foreign = t.foreign.Union(dht.Set{host})
	for _, v := range t.vertices {
		if v.up.host == host {
			e.withdraw(now, v)
		}
	}
}

func (e *Engine) recheckVersions(now time.Time) {
	if now.Before(e.recheck) {
		return
	}
	e.recheck = now.Add(recheckInterval)
	for _, t := range e.trees {
		for _, host := range t.foreign.Minus(e.routing.Down) {
			frame := e.frame(now, Stream{Peer: host})
			frame.Checks = append(frame.Checks, t.layout.tree)
		}
	}
}

// ViewFor is View for one metric, in which hosts on another spec are down too.
func (e *Engine) ViewFor(metric string) dht.View {
	return e.byName[Tree{Metric: metric}].within(e.View())
}

func (t *tree) within(view dht.View) dht.View {
	if t != nil {
		view.Down = view.Down.Union(t.foreign)
	}
	return view
}
