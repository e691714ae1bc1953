// Package site owns a site's second. A Site takes frames or flow records, and at each
// Tick closes the windows of its metrics and runs its rules. Live nodes, replays and the
// offline commands all drive this one type.
//
// A Site is a value for one goroutine. It reads no input and touches no socket, file or
// tree: package input pushes traffic into it, other goroutines reach it through an Inbox,
// and what they need of it leaves as a Status.
package site

import (
	"cmp"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/playback"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// Config describes what a site measures. It pays only for what it is given: with no
// metrics and no rules, it follows flows and judges congestion.
type Config struct {
	Name           dht.Site
	Window         time.Duration // of the congestion signs; 0 is a minute
	Judging        Judging
	KeepDuplicates bool
	MaxFlows       int // 0 is flow.DefaultLimit
	// Shards is how many goroutines follow flows. With 0 or 1, the caller's does.
	Shards int
	// Since is the second from which the site has seen all its traffic.
	Since  aggregate.Tick
	Memory Memory // from an earlier run, if any

	Metrics []*metric.Metric
	// Serves and Owns, either of which may be nil, say which traffic the site counts for its zones,
	// and which it leaves to others of the Roster. Its own answers and its congestion are of all.
	Serves *serves.Schedule
	Owns   *field.Predicate
	Roster dht.Set
	// Floods has the least rates and the exemptions. It may be nil.
	Floods *flood.Settings
	// FlowKey keys the fingerprints of flows. Sites notice that they overlap only under the same one.
	FlowKey uint64
	// Rules are the files of a node. A site with no cluster has a Runner in their place.
	Rules  *catalog.Set
	Runner *rules.Runner
	Inbox  *Inbox

	// OnDelta is for a report on the site's traffic. It is as in meter.Config.
	OnDelta func(*flow.Delta)
	Keeper  Keeper // it may be nil
}

// A Site hands the delta of each flow that changed to every metric, so a metric
// costs nothing per packet.
type Site struct {
	config    Config // whose Metrics and Rules are those of the next tick
	packets   packetPath
	records   playback.Player
	verdicts  verdicts
	floods    floods
	ownership ownership
	windows   windows
	rules     *siterules.Stage // nil if it has none
	sight     sight

	// These are as of the last tick.
	tick       aggregate.Tick
	resumed    aggregate.Tick // the last in which it was blind
	misplaced  aggregate.Tick // the last that it counted by the wrong serves
	stats      meter.Stats
	checkpoint *siterules.Checkpoint
	relearnt   chan struct{} // of a request that waits for Reply
}

// A packetPath is a meter.Meter, or meter.Shards.
type packetPath interface {
	Add(*packet.Frame)
	Missed(end int64)
	Close(end int64)
	Stop(end int64)
	NextTimer() (int64, bool)
	Stats() meter.Stats
}

// New returns a site with empty windows, or says which metric it cannot measure.
// A site with Shards must be closed.
func New(config Config) (*Site, error) {
	s := &Site{config: config, checkpoint: config.Memory.Checkpoint}
	s.floods.watch = flood.NewWatch(config.Name, config.Memory.Floods, config.Since)
	s.records.Since = config.Since.Time().UnixNano()
	s.config.Serves = cmp.Or(config.Serves, serves.Always(nil))
	s.ownership = ownership{self: config.Name, owns: config.Owns}
	s.windows.flows = newSampledFlows(config)
	s.followServes(config.Since)
	if err := s.windows.set(config.Metrics, config.Since); err != nil {
		return nil, err
	}
	config.Judging.Window = config.Window
	s.verdicts = newVerdicts(config.Judging, s.windows.mask, config.Memory.Baselines)
	s.followFloods()
	path := meter.Config{KeepDuplicates: config.KeepDuplicates, MaxFlows: config.MaxFlows, OnDelta: s.AddDelta}
	s.rules = newRules(config)
	if s.rules != nil {
		path.Ends = s.rules
	}
	if config.Shards > 1 {
		s.packets = meter.StartShards(config.Shards, path)
	} else {
		s.packets = meter.New(path)
	}
	return s, nil
}

// Close ends the goroutines of the shards, and takes a last checkpoint and the last baselines for Status.
func (s *Site) Close() {
	if shards, ok := s.packets.(*meter.Shards); ok {
		shards.Release()
	}
	s.verdicts.storeAll()
	if s.rules != nil {
		s.checkpoint = new(s.rules.Checkpoint())
	}
}

// Follow gives the site other metrics and rules, which it takes up in its next Tick.
// Those that stay the same keep their windows and their state.
func (s *Site) Follow(metrics []*metric.Metric, files *catalog.Set) {
	s.config.Metrics, s.config.Rules = metrics, files
}

// Add counts a frame in the open second, even if it is stamped earlier.
func (s *Site) Add(f *packet.Frame) { s.packets.Add(f) }

// AddDelta is Add for a caller that follows the flows in a meter of its own.
func (s *Site) AddDelta(d *flow.Delta) {
	s.count(d, flood.Mirror)
	s.verdicts.Add(d)
	if s.config.Keeper != nil {
		s.config.Keeper.Packets(d)
	}
}

func (s *Site) count(d *flow.Delta, source flood.Source) {
	s.ownership.place(d)
	if s.config.OnDelta != nil {
		s.config.OnDelta(d)
	}
	if len(s.windows.open) > 0 {
		s.windows.take(d)
	}
	if s.windows.floods != nil {
		s.floods.take(d, source)
	}
}

// Closed is what a tick has for the trees.
type Closed struct {
	// Windows are those that were due. They are good until the site's next Add or Tick.
	Windows []*aggregate.Window
	Batches []aggregate.SiteBatch // one for each file of rules
}

// Tick ends the open second. Ticks rise, and may skip seconds in which nothing happened.
func (s *Site) Tick(tick aggregate.Tick) (closed Closed) {
	second := second{tick: tick, since: s.tick, follows: tick == s.tick+1}
	s.tick = tick

	s.closePackets(&second)
	s.playRecords(&second)
	s.followMetrics(&second)
	s.judgeCongestion(&second)
	closed.Windows = s.closeWindows(&second)
	s.trackFloods()
	if s.rules != nil {
		outcome := s.runRules(&second, closed.Windows)
		closed.Batches = outcome.Batches
		// What the rules make of this second counts from the next.
		s.windows.setContexts(outcome.Contexts, outcome.Unsure)
		s.windows.derive(outcome.Derived)
		s.checkpointIfDue()
	}
	if s.config.Keeper != nil {
		s.keep(&second)
	}

	s.followServes(tick)
	s.sight.nextSecond()
	return closed
}

// A second is what the steps of one Tick tell those after them.
type second struct {
	tick, since aggregate.Tick // this one and the last
	follows     bool           // the last one, with none skipped
	evicted     bool           // some flows left a full table, so their sessions' ends are not known
	congestion  congestion.Status
}

// closePackets fires the flows' timers, and hands every delta to congestion and the windows.
func (s *Site) closePackets(second *second) {
	end := second.tick.Time().UnixNano()
	s.sight.closeSecond(second.tick)
	if s.sight.lacksFrames {
		s.packets.Missed(end)
	}
	if s.sight.ended {
		s.packets.Stop(end)
	} else {
		s.packets.Close(end)
	}
	before := s.stats
	s.stats = s.packets.Stats()
	s.sight.unseen.Late += s.stats.Late - before.Late
	second.evicted = s.stats.Evicted != before.Evicted
}

// followMetrics runs when no flow holds anything back, so metrics can come and go, and the mask with them.
func (s *Site) followMetrics(second *second) {
	s.windows.follow(s.config.Metrics, max(second.tick, s.config.Since))
}

func (s *Site) closeWindows(second *second) []*aggregate.Window {
	if s.config.Inbox != nil {
		s.windows.addPoints(s.config.Inbox.points.takeBefore(second.tick))
	}
	s.windows.switchContexts(second)
	s.stampWindows(second)
	s.fillFloods(second)
	return s.windows.close(second, &s.sight, func(w *aggregate.Window) {
		s.verdicts.fill(w, s.config.Name, &second.congestion)
	})
}

// Idle reports whether every window is empty, so that no answer can change before
// the next frame or timer.
func (s *Site) Idle() bool {
	return s.verdicts.Idle() && s.floods.watch.Idle() && s.windows.empty() && s.records.Len() == 0
}

// NextTimer returns a time no later than the next at which a flow could change
// without another frame, or false if none can.
func (s *Site) NextTimer() (int64, bool) { return s.packets.NextTimer() }
