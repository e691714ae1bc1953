package incident

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/query/ask"
)

// A View is what one reader may see of incidents.
type View struct {
	Mask   mask.Mask
	MayAsk bool       // about kept flows and clients
	Zone   dht.Vertex // the only one that the reader may see; empty for all
	Page   string     // the URL of the web page; empty if it is not known
}

// hides is true of an incident that tells of traffic beyond the reader's zone.
func (v View) hides(i *Incident) bool { return v.Zone != "" && !v.Zone.MayHold(dht.Site(i.GetZone())) }

// Of gives a copy of an incident for the reader, with its words and its link.
func (v View) Of(stored *Incident) *Incident {
	i := masked(stored, v.Mask)
	if !v.MayAsk {
		withhold(i)
	}
	i.Summary = summaryOf(i)
	if text := explanationOf(i); text != "" {
		i.Explanation = &text
	}
	if i.Where == nil && targetOf(i).IsValid() {
		i.Where = new(targetWhere(i))
	}
	i.Link = v.Page + linkOf(i)
	return i
}

func withhold(i *Incident) {
	i.Withheld = len(i.GetSources())+len(i.GetSuffering()) > 0
	i.Sources, i.Suffering = nil, nil
	if subjectOf(i) == Flood {
		i.Withheld = i.GetWithheld() || i.Where != nil || len(i.GetSites()) > 0
		i.Vector, i.Where, i.Filters, i.Sites = nil, nil, nil, nil
	}
}

// masked gives a copy of an incident under a mask.
func masked(stored *Incident, m mask.Mask) *Incident {
	i := proto.CloneOf(stored)
	for _, text := range []*string{i.Area, i.Target, i.Key, i.Where, &i.Summary} {
		if text != nil {
			*text = m.Text(*text)
		}
	}
	for _, source := range i.GetSources() {
		source.Name = m.Text(source.GetName())
	}
	for n, client := range i.GetSuffering() {
		i.Suffering[n] = m.Text(client)
	}
	i.Filters = slices.DeleteFunc(i.Filters, func(f *treelinev1.FlowFilter) bool {
		return mayBeCut(f.GetDst(), m) || mayBeCut(f.GetSrc(), m)
	})
	if mayBeCut(i.GetBlackhole(), m) {
		i.Blackhole = nil
	}
	return i
}

// mayBeCut reports whether a prefix may stand for a longer one that a mask hides. A script that
// acted on it would then drop the neighbours' traffic too.
func mayBeCut(text string, m mask.Mask) bool {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return false
	}
	kept := m.Of(prefix.Addr())
	return !kept.IsSingleIP() && prefix.Bits() >= kept.Bits()
}

// linkOf gives the part of the page's address that opens an incident in the explorer. The period
// has some time on either side, to compare with.
func linkOf(i *Incident) string {
	began, seen := tickOf(i.GetBegan()), tickOf(cmp.Or(i.GetEnded(), i.GetSeen()))
	margin := max(120, (seen-began)/4)
	rounded := func(tick aggregate.Tick) string { return (tick - tick%ask.RowSeconds).Time().Format(time.RFC3339) }
	value, by, where := "bytes", "site", ""
	switch subjectOf(i) {
	case Flood:
		value, where = floodValue(i), i.GetWhere()
	case Congestion:
		by = "client"
		if _, err := netip.ParsePrefix(i.GetArea()); err == nil {
			where = `client in "` + i.GetArea() + `"`
		}
	}
	link := "#ask=" + value + "&by=" + by
	if i.GetZone() != string(dht.Root) && subjectOf(i) != Coverage {
		link += "&zone=" + escaped(i.GetZone())
	}
	link += "&since=" + rounded(began-margin) + "&until=" + rounded(seen+margin)
	if where != "" {
		link += "&where=" + escaped(where)
	}
	return link
}

// escaped keeps a zone legible, and leaves nothing at which a chat would end a link.
func escaped(text string) string {
	return strings.NewReplacer("%2F", "/", "%3A", ":", "~", "%7E").Replace(url.QueryEscape(text))
}
