package floodbench

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/testnet/bench"
	"github.com/treeline-net/treeline/testnet/surge"
)

// An alarm is one page of a detector.
type alarm struct {
	target netip.Prefix
	at     time.Duration // since the captures began
	where  string        // its explanation, if it has one
}

func (a alarm) isWithin(network netip.Prefix) bool {
	return network.Overlaps(a.target) && a.target.Bits() >= network.Bits()
}

// A Result is how one detector did.
type Result struct {
	Program string `json:"program"`
	Setting string `json:"setting"` // for Treeline, its feed

	Attacks int `json:"attacks"`
	Caught  int `json:"caught"`
	Named   int `json:"named"` // by one alarm, for just the target
	// Median and Slowest are in seconds from an attack's first packet, over those that are caught and not
	// gradual. They are nil if there are none.
	Median  *float64 `json:"median_s"`
	Slowest *float64 `json:"slowest_s"`

	Innocents   int `json:"innocents"`
	Raised      int `json:"innocents_raised"`
	FalseAlarms int `json:"false_alarms"` // all that are for no attack

	Scenes []Outcome `json:"scenes"`
}

// An Outcome is what a detector made of one scene.
type Outcome struct {
	Scene   string         `json:"scene"`
	Target  *netip.Prefix  `json:"target"`  // nil if it is innocent
	Alarms  []netip.Prefix `json:"alarms"`  // their targets, in order
	Seconds *float64       `json:"after_s"` // until the first; nil if there is none
	Where   string         `json:"where"`   // how the first explains it; empty if it does not
}

// IsNamed reports whether an attack had one alarm, and that for just its target.
func (o *Outcome) IsNamed() bool {
	return o.Target != nil && slices.Equal(o.Alarms, []netip.Prefix{*o.Target})
}

// score takes an alarm for any part of a target to have caught its attack. One that is wider than
// a scene's network is for no scene, and so is false.
func score(program, setting string, play *surge.Play, alarms []alarm) *Result {
	r := &Result{Program: program, Setting: setting}
	slices.SortStableFunc(alarms, func(a, b alarm) int { return cmp.Compare(a.at, b.at) })
	isFor := func(a alarm, s *surge.Scene) bool {
		return a.isWithin(s.Local) && s.Target.Overlaps(a.target) && a.at >= s.Since
	}
	var delays []float64
	for _, s := range play.Scenes {
		o := Outcome{Scene: s.Name, Alarms: []netip.Prefix{}}
		for _, a := range alarms {
			blames := !s.IsAttack() && (a.isWithin(s.Local) || a.isWithin(s.Remote))
			if blames || isFor(a, s) {
				o.add(a, s.Since)
			}
		}
		if s.IsAttack() {
			o.Target = &s.Target
		}
		if s.IsAttack() && o.Seconds != nil && !s.Gradual {
			delays = append(delays, *o.Seconds)
		}
		r.add(o)
	}
	for _, a := range alarms {
		r.FalseAlarms += count(!slices.ContainsFunc(play.Scenes, func(s *surge.Scene) bool { return isFor(a, s) }))
	}
	if len(delays) > 0 {
		r.Median, r.Slowest = new(bench.Median(delays)), new(slices.Max(delays))
	}
	return r
}

func (o *Outcome) add(a alarm, since time.Duration) {
	o.Alarms = append(o.Alarms, a.target)
	if o.Seconds == nil {
		o.Seconds, o.Where = new((a.at - since).Round(10*time.Millisecond).Seconds()), a.where
	}
}

func (r *Result) add(o Outcome) {
	r.Scenes = append(r.Scenes, o)
	if o.Target == nil {
		r.Innocents++
		r.Raised += count(len(o.Alarms) > 0)
		return
	}
	r.Attacks++
	r.Caught += count(len(o.Alarms) > 0)
	r.Named += count(o.IsNamed())
}

func count(is bool) int {
	if is {
		return 1
	}
	return 0
}
