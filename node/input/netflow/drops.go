package netflow

import "math"

const (
	// maxSources is the most sFlow data sources that are followed, of all agents
	// together. Past it, all start again.
	maxSources = 1 << 18
	// maxDropped is the most samples that an agent can drop for one that it sends.
	// A longer step is a counter that was reset.
	maxDropped = 1 << 16
	// maxMadeUp is the most samples in lost datagrams for which the next one can stand.
	maxMadeUp = 1 << 8
	// poolTrial is the number of samples over which a pool is held against the rate.
	poolTrial = 1 << 10
)

// A sourceKey names what an sFlow agent samples, most often a port.
type sourceKey struct {
	of        *sequence
	class, id uint32
}

// A sampleHeader is the counters that come with each flow sample.
type sampleHeader struct{ number, rate, pool, drops uint32 }

// firstWeight is that of the first sample heard from a source. Its drops are from
// before anyone listened, unless it is the first sent and its pool bears them out.
func (h sampleHeader) firstWeight() float64 {
	taken := 1 + float64(h.drops)
	expected, pool := taken*float64(h.rate), float64(h.pool)
	if h.number != 1 || h.drops > maxDropped || pool <= expected/2 || pool >= 2*expected {
		return 1
	}
	return taken
}

// A dataSource follows the samples that an agent took but could not send.
//
// The agent tells of them twice. Its drops are exact, but some agents cannot
// detect any, and some give one count for all their ports. Its pool counts the
// packets that were sampled from, so it shows all that is missing, but only beyond
// the luck of sampling. The drops count until the pool clearly says otherwise.
type dataSource struct {
	last            sampleHeader
	skips, restarts uint32  // of its stream, at the last sample
	weight          float64 // of the last sample, without those that were lost
	madeUp          int64   // samples in datagrams that had not come, for which others have stood

	// These are in samples.
	excess, tried float64 // what the pool holds beyond those sent and dropped, and their number
	byPool        bool
	counted       bool // the pool is not just the rate times the samples
	polled        bool // the pool has stood still, so it says nothing of one sample
}

// weigh returns how many samples this one stands for: itself, those that the agent
// dropped, and those in lost datagrams. It is 0 if another has stood for this one.
func (d *Decoder) weigh(key sourceKey, h sampleHeader, late bool) float64 {
	s, q := d.sources[key], key.of
	if s == nil {
		if len(d.sources) == maxSources {
			clear(d.sources)
		}
		s = &dataSource{last: h, skips: q.skips, restarts: q.restarts, weight: h.firstWeight()}
		d.sources[key] = s
		if s.weight > 1 {
			d.noteDrops()
		}
		return s.weight
	}
	step := ahead(h.number, s.last.number)
	if late && step <= 0 && s.madeUp > 0 {
		s.madeUp--
		return 0
	}
	if late && step <= 0 {
		return s.weight
	}
	if step < 0 || step > maxStep || step != 1 && s.restarts != q.restarts {
		// The agent has restarted. Only its first sample surely counts from zero.
		fromZero := h.number == 1 && h.drops < s.last.drops
		*s = dataSource{last: h, skips: q.skips, restarts: q.restarts, weight: 1}
		if !fromZero {
			return 1
		}
		s.last = sampleHeader{rate: h.rate}
		step = 1
	}
	// Samples in lost datagrams were sent, and take their share of the drops with them.
	sent := 1.0
	if s.skips != q.skips || !q.moved || q.top.number == 0 {
		sent = float64(max(step, 1))
	}
	s.weight = 1 + s.missing(h, sent)/sent
	q.misnumbered = q.misnumbered || step == 0 || step > 1 && s.skips == q.skips
	q.makesUp = !q.misnumbered
	s.last = h
	s.skips, s.restarts = q.skips, q.restarts
	if s.weight > 1 {
		d.noteDrops()
	}
	switch {
	case !q.makesUp:
	case step-1 > maxMadeUp:
		d.giveUp("exports of %v were lost, too many in a row to bound", d.from.address)
	default:
		s.madeUp += step - 1
		return s.weight * sent
	}
	return s.weight
}

// missing is the number of samples that the agent has dropped since the last.
func (s *dataSource) missing(h sampleHeader, sent float64) float64 {
	dropped := float64(ahead(h.drops, s.last.drops))
	if dropped < 0 || dropped > maxDropped*sent {
		dropped = 0
	}
	offered := float64(ahead(h.pool, s.last.pool)) / float64(h.rate)
	s.polled = s.polled || h.pool == s.last.pool
	if s.polled || h.rate != s.last.rate || h.rate == 0 || offered < 0 || offered > maxDropped*sent {
		return dropped
	}
	s.counted = s.counted || offered != sent
	s.excess += offered - sent - dropped
	s.tried += sent + dropped
	// Luck alone goes this far less than once in a million samples.
	margin := 5*math.Sqrt(s.tried) + 10
	s.byPool = s.byPool || s.excess > margin || s.counted && s.excess < -margin
	if s.byPool {
		missing := max(dropped+s.excess, 0)
		s.excess -= missing - dropped
		return missing
	}
	if s.tried > poolTrial {
		s.excess, s.tried = 0, 0
	}
	return dropped
}
