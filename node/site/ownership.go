package site

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/site/flow"
)

// ownership tells the packets that a site counts for its zones from those that it leaves to another.
//
// A site that has said what it serves goes by the table, for each packet that has an owner there.
// Any other packet is the site's own, unless it has a predicate that does not pick it.
type ownership struct {
	self dht.Site
	owns *field.Predicate // it may be nil

	// These hold in the open second.
	table   *serves.Table
	roster  dht.Set
	said    bool      // the site is in the table
	owners  []owner   // of the table
	unknown flow.Left // for traffic whose owner only the operator knows

	paths paths
}

// An owner is a site of the table, as seen from this one.
type owner struct {
	present bool // on the roster; one that is not counts nothing, so nothing is left to it
	left    flow.Left
}

// leftWithin is for traffic whose owner lies somewhere in a zone that holds this site too.
func leftWithin(zone dht.Vertex) flow.Left { return flow.Left(zone.Depth() + 1) }

// follow reports whether an owner of the same table has joined or left the roster.
func (o *ownership) follow(table *serves.Table, roster dht.Set) (ownersMoved bool) {
	idle := o.owns == nil && len(table.Sites) == 0
	if table == o.table && (idle || slices.Equal(roster, o.roster)) {
		return false
	}
	var owners []owner
	for _, site := range table.Sites {
		next := owner{present: site == o.self || roster.Has(site)}
		if site != o.self {
			next.left = leftWithin(dht.Common(o.self.Zone(), site.Vertex()))
		}
		owners = append(owners, next)
	}
	ownersMoved = table == o.table && o.said && !slices.Equal(owners, o.owners)
	all := o.self.Zone()
	for _, site := range roster {
		all = dht.Common(all, site.Vertex())
	}
	o.table, o.roster, o.said = table, roster, table.Sites.Has(o.self)
	o.owners, o.unknown = owners, leftWithin(all)
	return ownersMoved
}

// place gives a delta its direction, and says to whom each half of it is left.
func (o *ownership) place(d *flow.Delta) {
	if o.owns == nil && o.table.Empty() {
		d.Direction, d.UpLeft, d.DownLeft = 0, 0, 0
		return
	}
	var up, down serves.Owner
	up, down, d.Direction = o.table.Place(d.Client.Addr(), d.Server.Addr())
	if o.owns != nil {
		o.paths.set(d)
	}
	d.UpLeft, d.DownLeft = o.leftOf(up, &o.paths.up), o.leftOf(down, &o.paths.down)
}

func (o *ownership) leftOf(served serves.Owner, path *flowkey.Path) flow.Left {
	known := served != serves.Nobody && o.owners[served].present
	switch {
	case known && o.said:
		return o.owners[served].left
	case o.owns == nil || o.owns.Judge(path) != field.No: // in doubt it counts, as nothing may vanish
		return 0
	case known:
		return o.owners[served].left
	}
	return o.unknown
}

// FollowServes gives the site what the cluster's sites serve, and its roster. It takes them up in its next Tick.
func (s *Site) FollowServes(schedule *serves.Schedule, roster dht.Set) {
	s.config.Serves, s.config.Roster = schedule, roster
}

// stampWindows tells the windows by which table the second that is closing was counted. If that
// was the wrong one, some of its packets count twice in the zones, or not at all.
func (s *Site) stampWindows(second *second) {
	used := s.ownership.table
	wrong := used.Lacking || used.Stamp != s.config.Serves.At(second.tick-1).Stamp
	if wrong {
		s.misplaced = second.tick
	}
	for m := range s.windows.ofTraffic {
		m.window.SetStamp(used.Stamp)
		if wrong {
			m.window.Lose()
		}
	}
}

const lateServes = "the site heard too late of a change in what the sites serve"

// Misplaced says why the site is missing from its own window at tick, if a change of serves is why.
func (s *Site) Misplaced(tick aggregate.Tick) string {
	if s.misplaced == 0 || tick.Time().Sub(s.misplaced.Time()) >= s.config.Window {
		return ""
	}
	return lateServes + "; it is back once that has left the window"
}

// followServes takes up the table of the second that begins at tick.
func (s *Site) followServes(tick aggregate.Tick) {
	ownersMoved := s.ownership.follow(s.config.Serves.At(tick), s.config.Roster)
	// The sites do not hear of that in the same second, so their windows are not whole.
	if ownersMoved {
		for m := range s.windows.ofTraffic {
			m.window.Resume(tick)
		}
	}
	s.windows.flows.follow(s.ownership.table.Stamp, tick)
	s.windows.suspendDirection(tick, s.ownership.table.Empty())
}

// suspendDirection leaves the built-in metric of directions dormant while no packet has one.
func (ws *windows) suspendDirection(tick aggregate.Tick, suspended bool) {
	if suspended != ws.undirected {
		ws.undirected = suspended
		_ = ws.set(ws.metrics, tick) // they are the same metrics, and keep their windows
	}
}

// ofTraffic yields the metrics that count packets.
func (ws *windows) ofTraffic(yield func(measured) bool) {
	for _, m := range ws.open {
		if !m.Recorded && !m.ListsStates() && !yield(m) {
			return
		}
	}
}
