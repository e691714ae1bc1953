package demo

import (
	"slices"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// MaxHitters is the most hitters in a Scene.
const MaxHitters = 10

// hitters places the root's largest keys in the sites' own answers.
func hitters(root *Checked, own []*treelinev1.Answer) []Hitter {
	sameTick := !slices.ContainsFunc(own, func(a *treelinev1.Answer) bool {
		return a.GetCoverage().GetSites() == 0 || !a.GetTime().AsTime().Equal(root.GetTime().AsTime())
	})
	var list []Hitter
	for _, k := range root.GetTop()[:min(len(root.GetTop()), MaxHitters)] {
		comparison, ok := root.Find(k.GetKey())
		if !ok {
			break
		}
		h := Hitter{Comparison: comparison}
		for _, answer := range own {
			if place := bestPlace(answer, h.Name); sameTick && (h.Place == 0 || place < h.Place) {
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
