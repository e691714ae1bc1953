package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Limits on the trees that an engine computes.
const (
	MaxMetrics    = 256
	MaxEventTrees = 16
)

// recheckInterval is how often a host on another spec is asked whether it still is.
const recheckInterval = time.Second

// SetSpecs replaces the engine's metrics. One whose Hash stays the same keeps its
// tree and takes on its new tolerance. Any other starts from nothing.
func (e *Engine) SetSpecs(now time.Time, specs []Spec) error {
	if len(specs) > MaxMetrics+MaxEventTrees {
		return fmt.Errorf("%d trees are over the limit of %d", len(specs), MaxMetrics+MaxEventTrees)
	}
	trees, byName := make([]*tree, len(specs)), map[string]*tree{}
	for i, spec := range specs {
		if err := spec.Validate(); err != nil {
			return err
		}
		if byName[spec.Name] != nil {
			return fmt.Errorf("two metrics are named %q", spec.Name)
		}
		if trees[i] = e.byName[spec.Name]; trees[i] == nil || trees[i].layout.hash != spec.Hash() {
			trees[i] = newTree(spec, e.site)
		}
		byName[spec.Name] = trees[i]
	}
	before := e.trees
	e.trees, e.byName, e.reroute = trees, byName, true
	for i, spec := range specs {
		trees[i].layout.Spec = spec
		e.idle = max(e.idle, idleTicks*spec.Every+idleMargin)
	}
	for _, t := range before {
		if byName[t.layout.Name] != t {
			e.dropTree(now, t)
		}
	}
	return nil
}

func (e *Engine) dropTree(now time.Time, t *tree) {
	metric := t.layout.Name
	for _, v := range t.vertices {
		e.withdraw(now, v)
		for _, s := range v.slots {
			e.tellDifference(now, s.peer, metric)
		}
	}
	e.local.Reports = slices.DeleteFunc(e.local.Reports, func(r Report) bool { return r.Metric == metric })
	e.out.Answers = slices.DeleteFunc(e.out.Answers, func(a *Answer) bool { return a.Metric == metric })
	e.leases.drop(func(topic Topic, _ dht.Site, _ time.Time) bool { return topic.Metric == metric })
	e.asked = slices.DeleteFunc(e.asked, func(a *asking) bool {
		if a.Metric == metric {
			a.renew, a.after = time.Time{}, 0
		}
		return e.byName[a.Metric] == nil
	})
}

// tellDifference tells a peer that what it has sent is of another spec.
func (e *Engine) tellDifference(now time.Time, peer dht.Site, metric string) {
	if peer != e.site {
		e.tellVersion(now, peer, metric)
		e.links[Stream{peer, true}].differed = true
	}
}

func (e *Engine) tellVersion(now time.Time, peer dht.Site, metric string) {
	version := Version{Metric: metric}
	if t := e.byName[metric]; t != nil {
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
		frame.Checks, t.checked[host] = append(frame.Checks, t.layout.Name), false
	}
	return agreed
}

// takeVersion passes over a host whose cells would mean something else. So one
// odd node loses only itself, even if it is first in rank.
func (e *Engine) takeVersion(now time.Time, host dht.Site, version Version) {
	t := e.byName[version.Metric]
	if t == nil {
		return
	}
	if e.reroute = true; version.Spec == t.layout.hash {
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
			frame.Checks = append(frame.Checks, t.layout.Name)
		}
	}
}

// ViewFor is View for one metric, in which hosts on another spec are down too.
func (e *Engine) ViewFor(metric string) dht.View { return e.byName[metric].within(e.View()) }

func (t *tree) within(view dht.View) dht.View {
	if t != nil {
		view.Down = view.Down.Union(t.foreign)
	}
	return view
}
