package demo

import (
	"maps"
	"slices"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// MaxHitters is the most hitters in a Scene.
const MaxHitters = 10

// keptTicks is how far the root's answer may lag behind a site's own.
const keptTicks = 8

// ownAnswers holds each site's last answers for its own heavy hitters, oldest first.
type ownAnswers map[string][]*treelinev1.Answer

func (o ownAnswers) add(a *treelinev1.Answer) {
	kept := o[a.GetZone()]
	o[a.GetZone()] = append(kept[max(len(kept)+1-keptTicks, 0):], a)
}

// caughtUp reports whether the sites in the root's answer have come as far as its tick.
func (o ownAnswers) caughtUp(root *treelinev1.Answer) bool {
	sites := 0
	for _, kept := range o {
		if kept[len(kept)-1].GetTime().GetSeconds() >= root.GetTime().GetSeconds() {
			sites++
		}
	}
	return sites >= int(root.GetCoverage().GetSites())
}

// hitters places the root's largest keys in the sites' own answers for its tick,
// if all the sites have given one.
func (o ownAnswers) hitters(root *Checked, sites int) []Hitter {
	var own []*treelinev1.Answer
	for _, site := range slices.Sorted(maps.Keys(o)) {
		for _, a := range o[site] {
			if a.GetTime().GetSeconds() == root.GetTime().GetSeconds() && a.GetCoverage().GetSites() > 0 {
				own = append(own, a)
				break
			}
		}
	}
	if len(own) < sites {
		own = nil
	}
	var list []Hitter
	for _, k := range root.GetTop()[:min(len(root.GetTop()), MaxHitters)] {
		comparison, ok := root.Find(k.GetKey())
		if !ok {
			break
		}
		h := Hitter{Comparison: comparison}
		for _, answer := range own {
			if place := bestPlace(answer, h.Name); h.Place == 0 || place < h.Place {
				h.Place, h.Site = place, answer.GetZone()
			}
		}
		list = append(list, h)
	}
	return list
}

// bestPlace counts only the keys that are certainly larger, so the true place
// is no better.
func bestPlace(answer *treelinev1.Answer, key string) int {
	most := answer.GetFloor()
	for _, k := range answer.GetTop() {
		if k.GetKey() == key {
			most = k.GetHi()
		}
	}
	place := 1
	for _, k := range answer.GetTop() {
		if k.GetLo() > most {
			place++
		}
	}
	return place
}
