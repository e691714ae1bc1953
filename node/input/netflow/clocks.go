package netflow

import "time"

// A clock is a way of writing times.
type clock struct {
	unit      float64 // in nanoseconds
	epoch     uint64  // the seconds from its zero to 1970
	wraps     bool    // it counts from the exporter's start, in 32 bits
	backwards bool    // it counts back from the export
}

var (
	clocks = [...]clock{
		{unit: 1e6},
		{unit: 1e6, wraps: true},
		{unit: 1e9 / (1 << 32), epoch: 2_208_988_800}, // NTP's
		{unit: 1e3, backwards: true},
		{unit: 1e9},
		{unit: 1e3},
	}
	milliseconds, uptime = &clocks[0], &clocks[1]
)

// since is the nanoseconds from start to end, which may be negative.
func (c *clock) since(start, end uint64) float64 {
	ticks := int64(end - start)
	if c.wraps {
		ticks = int64(int32(ticks))
	} else if c.backwards {
		ticks = -ticks
	}
	return float64(ticks) * c.unit
}

// between is 0 for times that are out of order, unset, or over a year apart.
func (c *clock) between(start, end uint64) time.Duration {
	if span := c.since(start, end); span > 0 && span < float64(365*24*time.Hour) {
		return time.Duration(span)
	}
	return 0
}

// sent is the time of a datagram on this clock, if its header gives that.
func (c *clock) sent(h *header) (ticks uint64, known bool) {
	switch {
	case c.wraps:
		return uint64(h.uptime), h.hasUptime
	case c.backwards:
		return 0, true
	}
	return (uint64(h.seconds) + c.epoch) * uint64(1e9/c.unit), true
}

// stamp is a time in milliseconds that wrap, or 0 if it is unset.
func (c *clock) stamp(ticks uint64, h *header) uint32 {
	ms := uint32(uint64(float64(ticks) * (c.unit / 1e6)))
	if c.backwards {
		return h.seconds*1000 - ms
	}
	return ms
}

// setTimes holds a record's times against its own datagram's, so that it does
// not matter how far the exporter's clock is off.
func (r *Record) setTimes(c *clock, start, end uint64, h *header) {
	r.Duration = c.between(start, end)
	r.when.start, r.when.end, r.when.coarse = c.stamp(start, h), c.stamp(end, h), !c.wraps && !c.backwards
	sent, known := c.sent(h)
	age := c.since(end, sent)
	if known && end != 0 && plausibleAge(age) {
		r.when.age, r.when.aged = time.Duration(age), true
		r.timed = true
		r.age = time.Duration(age)
		r.stamp = uint32(start)
	}
}

func plausibleAge(age float64) bool { return age > -float64(timeSlack) && age < float64(time.Hour) }

// A boot is when an exporter's uptime began. IPFIX has no uptime in its header, and gives this instead.
type boot struct {
	at     uint64 // in Unix milliseconds, or 0
	domain uint32
}

func (d *Decoder) noteBoot(t *template, v *values) {
	if t.has(bootTime) {
		d.from.boot = boot{v.number[bootTime], d.stream.domain}
	}
}

// ageByBoot finds the age of a record whose times are uptimes, if its header has none.
func (d *Decoder) ageByBoot(t *template) {
	w, b := &d.record.when, d.from.boot
	if d.header.hasUptime || b.at == 0 || b.domain != d.stream.domain || w.end == 0 || &clocks[t.ranks[end]] != uptime {
		return
	}
	age := uptime.since(uint64(w.end), uint64(d.header.seconds)*1000-b.at)
	if plausibleAge(age) {
		w.age, w.aged, w.coarse = time.Duration(age), true, true
	}
}
