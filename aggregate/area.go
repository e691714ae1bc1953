package aggregate

import (
	"strings"

	"github.com/treeline-net/treeline/dht"
)

// OtherAreas is the area that stands for the worst of those that a site has no room to list.
const OtherAreas = "(others)"

// AreaKey is the ByArea key of one of a site's areas: "jp/chubu/nagaoka 10.0.0.7". No site's
// name has a space. An area's name is cut if the key would be too long.
func AreaKey(site dht.Site, area string) string {
	key := string(site) + " " + area
	return strings.ToValidUTF8(key[:min(len(key), MaxKeyLength)], "")
}

// SplitAreaKey undoes AreaKey. Given a BySite key, it returns that site and no area.
func SplitAreaKey(key string) (site dht.Site, area string) {
	name, area, _ := strings.Cut(key, " ")
	return dht.Site(name), area
}

// ListsStates reports whether the metric's keys are sites or areas, each with its Severity.
func (s *Spec) ListsStates() bool { return s.Kind == Keyed && s.unitOf(0) == Severity }

// Unjudged says that the site sees its traffic, but has no verdict for the open tick of a metric
// that ListsStates. It is then not covered, so nobody takes it for normal, and not missing either,
// since it may be so for good. The trees carry it as they do a dormant site.
func (w *Window) Unjudged() { w.open.unjudged = true }

// Strict is the answer with its unjudged sites among the missing, for whoever needs a verdict of each.
func (a *Answer) Strict() *Answer {
	if a.Unjudged == 0 {
		return a
	}
	strict := *a
	strict.Expected, strict.Missing = a.Expected+a.Unjudged, firstSites(a.Missing.Union(a.UnjudgedSites))
	strict.Unjudged, strict.UnjudgedSites = 0, nil
	return &strict
}
