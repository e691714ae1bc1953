package congestion

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
)

// Baselines is all that a Detector has learnt, in the form in which it is stored. The site's
// part is some hundred bytes, and that of the areas up to about 130 for each. Either may be empty.
//
// A part is its format in one byte, records, and a CRC-32 of both. A record is a header,
// the name of an area, and each baseline that the header lists. Numbers are little-endian.
// The site has two records with no name: that of all clients, then that of the settled ones.
type Baselines struct{ Site, Areas string }

// format 1 was the site's three signs, in JSON.
const format = 2

type header struct {
	RaisedSince int64
	Visits      float32
	Raised      uint16 // each sign's level, in two bits
	Listed      uint8  // a bit for each sign whose baseline follows
	NameLength  uint16
}

// A record is what is stored of one place.
type record struct {
	header
	name      string
	baselines [voted]baseline
}

func recordOf(polls *[voted]poll, raisedSince int64) record {
	r := record{header: header{RaisedSince: raisedSince}}
	for i := range polls {
		r.baselines[i] = polls[i].baseline
		r.Raised |= uint16(max(polls[i].level, polls[i].before)) << (2 * i)
	}
	return r
}

func (r *record) restore(p *place) {
	r.restorePolls(&p.polls)
	p.raisedSince = r.RaisedSince
	p.troubled, p.resumed = r.RaisedSince != 0, r.RaisedSince != 0
}

func (r *record) restorePolls(polls *[voted]poll) {
	for i := range polls {
		polls[i].baseline, polls[i].before = r.baselines[i], min(level(r.Raised>>(2*i)&3), severe)
	}
}

// appendTo begins a part, if b is empty. Values of fixed size always encode.
func (r *record) appendTo(b []byte) []byte {
	if len(b) == 0 {
		b = append(b, format)
	}
	r.NameLength = uint16(len(r.name))
	for i := range r.baselines {
		if r.baselines[i].Votes > 0 {
			r.Listed |= 1 << i
		}
	}
	b, _ = binary.Append(b, binary.LittleEndian, &r.header)
	b = append(b, r.name[:r.NameLength]...)
	for i := range r.baselines {
		if r.baselines[i].Votes > 0 {
			b, _ = binary.Append(b, binary.LittleEndian, &r.baselines[i])
		}
	}
	return b
}

func (r *record) read(from io.Reader) error {
	if err := binary.Read(from, binary.LittleEndian, &r.header); err != nil {
		return err
	}
	name := make([]byte, r.NameLength)
	_, err := io.ReadFull(from, name)
	r.name = string(name)
	for i := range r.baselines {
		if err == nil && r.Listed&(1<<i) != 0 {
			err = binary.Read(from, binary.LittleEndian, &r.baselines[i])
		}
	}
	return err
}

func seal(part []byte) string {
	if len(part) == 0 {
		return ""
	}
	return string(binary.LittleEndian.AppendUint32(part, crc32.ChecksumIEEE(part)))
}

var errDamaged = errors.New("the congestion baselines are damaged")

func unseal(part string) (records []record, err error) {
	if part == "" {
		return nil, nil
	}
	if part[0] != format {
		return nil, fmt.Errorf("the congestion baselines are in format %d, and this release reads %d", part[0], format)
	}
	body := []byte(part[:max(len(part)-crc32.Size, 1)])
	if seal(body) != part {
		return nil, errDamaged
	}
	for from := bytes.NewReader(body[1:]); from.Len() > 0; {
		var r record
		if r.read(from) != nil {
			return nil, errDamaged
		}
		records = append(records, r)
	}
	return records, nil
}

// Check says why stored baselines cannot be used, or returns nil.
func (b Baselines) Check() error {
	if _, err := unseal(b.Site); err != nil {
		return err
	}
	_, err := unseal(b.Areas)
	return err
}

// SiteBaselines is the site's part of Baselines. It is encoded anew only after
// a window's end, or when the site is raised or recovers.
func (d *Detector) SiteBaselines() string {
	if d.siteStale {
		all, settled := recordOf(&d.site.polls, d.site.raisedSince), recordOf(&d.settled, 0)
		d.storedSite, d.siteStale = seal(settled.appendTo(all.appendTo(nil))), false
	}
	return d.storedSite
}

// Baselines returns what has been learnt. It takes time in proportion to the areas.
func (d *Detector) Baselines() Baselines {
	var part []byte
	for _, a := range d.areas.rows {
		r := recordOf(&a.polls, a.raisedSince)
		if r.baselines != [voted]baseline{} && a != d.areas.others {
			r.name, r.Visits = a.name.String(), a.usualVisits
			part = r.appendTo(part)
		}
	}
	return Baselines{Site: d.SiteBaselines(), Areas: seal(part)}
}

// recall takes up stored baselines, but not those of areas that it would no longer name.
func (d *Detector) recall(stored Baselines) {
	if site, _ := unseal(stored.Site); len(site) == 2 {
		site[0].restore(&d.site)
		site[1].restorePolls(&d.settled)
		d.storedSite = stored.Site
	}
	records, _ := unseal(stored.Areas)
	for i := range records {
		r, name := &records[i], ParseArea(records[i].name)
		if d.namer.names(name) && d.areas.hasRoom() && d.areas.find(name) == nil {
			a := d.areas.add(&d.clock, name)
			r.restore(&a.place)
			a.usualVisits = r.Visits
			d.resuming = d.resuming || a.resumed
		}
	}
}

// Format1 is one of the site's three signs as the first release stored it: the samples of calm
// time, in milliseconds or as 1 for each bad outcome.
type Format1 struct {
	Sum         float64 `json:"sum"`
	Samples     float64 `json:"samples"`
	Scatter     float64 `json:"scatter"` // the variance of Sum
	Squares     float64 `json:"squares"` // of the windows' values, each weighted by its samples
	RaisedSince int64   `json:"raised_since"`
}

// FromFormat1 converts the baselines of the first release.
func FromFormat1(rtt, finNoACK, retransmits Format1) Baselines {
	var all, settled record
	for i, old := range [...]Format1{RTT: rtt, FINNoACK: finNoACK, Retransmits: retransmits} {
		all.baselines[i] = old.baseline(&rules[i])
		if old.RaisedSince != 0 {
			all.Raised |= uint16(raised) << (2 * i)
			all.RaisedSince = max(all.RaisedSince, old.RaisedSince)
		}
	}
	if all == settled {
		return Baselines{}
	}
	return Baselines{Site: seal(settled.appendTo(all.appendTo(nil)))}
}

// baseline estimates how clients would have voted. The estimate weighs as much as a small
// window, enough to show a large rise, so that real votes soon outweigh it.
func (old Format1) baseline(r *rule) baseline {
	const mostVotes = 300
	if old.Samples <= 0 {
		return baseline{}
	}
	value := old.Sum / old.Samples
	score := r.score(value)
	swing := max(old.Squares/old.Samples-value*value, 0)
	var variance float64
	if r.isTime() { // taken to be log-normal
		inScores := func(v float64) float64 { return math.Log1p(v/math.Exp2(2*score)) / (math.Ln2 * math.Ln2) }
		variance, swing = inScores(old.Scatter/old.Samples), inScores(swing)
		score = max(score-variance*math.Ln2/2, r.score(0))
	} else { // taken to vary as much as can be
		score = min(score, 1)
		variance, swing = score*(1-score), swing/(r.ceiling*r.ceiling)
	}
	votes := min(old.Samples, mostVotes)
	return baseline{float32(votes), float32(score), float32(variance), float32(swing), float32(value)}
}
