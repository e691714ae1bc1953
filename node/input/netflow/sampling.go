package netflow

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxScopes is the most rates kept for one exporter. Past it, all are learnt anew.
	maxScopes = 1 << 12

	// rateWait is how long an exporter may take to state its rates. Most routers
	// repeat theirs at least this often.
	rateWait = int64(10 * time.Minute)
	// tableWait is how long the datagrams of one table of rates may take to come.
	tableWait = int64(5 * time.Second)
	// slowRenewal is a little over the longest default between two statements, IOS XR's.
	slowRenewal = int64(31 * time.Minute)
	// missedRenewals is how many in a row can be lost before a statement lapses.
	missedRenewals = 4
	// steadyAfter is how long a statement must have been renewed to show its pace.
	steadyAfter = int64(time.Minute)
)

// A subject is the records that an option record speaks of.
type subject struct {
	kind subjectKind
	id   uint64
}

type subjectKind uint8

const (
	ofDomain subjectKind = iota
	ofSampler
	ofInterface
	ofTemplate

	// These list the statements about every sampler, and every interface.
	ofAnySampler
	ofAnyInterface
)

var groupOf = map[subjectKind]subjectKind{ofSampler: ofAnySampler, ofInterface: ofAnyInterface}

// A scope is a subject, and the stream that it was stated for.
type scope struct {
	subject
	stream stream
}

// A statement is the latest rate that an exporter has given for one scope.
type statement struct {
	scope
	rating
	opening     rating // what it said when it was met
	met         int64
	first, last int64  // of its unbroken renewals
	pace        int64  // the longest wait for a renewal
	number      uint32 // of the datagram that last renewed it
	lapsed      int64  // when a record first found it out of date, or 0
	turn        int    // the later, the higher
	origin      origin
}

type origin uint8

const (
	heard    origin = iota
	recalled        // from before the node was stopped for long
	foreseen        // from later in the capture
)

func (s *statement) steady() bool { return s.last-s.first >= steadyAfter }

// life is how long the statement holds with no renewal.
func (s *statement) life() int64 {
	if s.steady() {
		return max(rateWait, (missedRenewals+1)*s.pace)
	}
	return 2 * slowRenewal
}

func (s *statement) stale(now int64) bool { return max(now-s.last, s.last-now) > s.life() }

// sampling is what one exporter has said of its rates in option records.
type sampling struct {
	scopes      map[scope]*statement
	subjects    map[subject][]*statement
	turns       int
	changed     rateChange
	began       int64 // when the first statement came
	complete    bool  // all statements are known beforehand
	byInterface bool  // some statement is about an interface
	belated     bool  // a statement came after records that it may speak of

	announced bool  // a template for rates has come
	promised  int64 // until when that makes a rate likely to follow
	waitUntil int64 // until when an exporter that was joined midway may be about to state one
	whole     int   // until then, its records of whole TCP connections, less those with one end

	// Records ask the same few questions, so the answers are kept for a second.
	answers  map[question]rating
	answered int64
	asked    question // the last, or zero
	told     rating   // its answer
}

// expect notes a template for rates.
func (s *sampling) expect(now int64) {
	if !s.announced {
		s.announced = true
		s.promised = now + rateWait
	}
}

// takeOption notes the rate of an option record, if it has one.
func (d *Decoder) takeOption(t *template, v *values) {
	d.position.options++
	d.noteBoot(t, v)
	if !t.rated {
		return
	}
	s := &d.from.sampling
	of := v.scope(t, d.stream)
	said := v.rating(t)
	if said.basis == silent && s.hasSampled(of) { // it has been turned off
		said = unsampled
	}
	known := s.scopes[of]
	switch {
	case known == nil:
		known = &statement{scope: of, rating: said, opening: said, met: d.now, first: d.now}
		s.add(known)
		d.learnt = true
		d.checkAssumption(said)
		s.belated = s.belated || d.from.counts.Records+d.counts.Records > 0
	case d.sentBefore(d.stream, known.number) && known.origin == heard:
		return
	case known.origin == foreseen:
		known.first = d.now
	case known.origin == heard && d.now-known.last <= max(known.life(), 2*slowRenewal):
		known.pace = max(known.pace, d.now-known.last)
	default: // the gap was an outage, and shows no pace
		known.first = d.now
	}
	if known.rating != said || known.origin != heard || known.stale(d.now) {
		s.forgetAnswers()
		d.learnt = true
	}
	if known.rating != said {
		s.changed = rateChange{d.stream, d.header.sequence, known.rating, said}
	}
	if said.basis == stated && d.from.forced == 0 {
		d.from.peaks.newer.rate = max(d.from.peaks.newer.rate, said.rate)
	}
	known.number = d.header.sequence
	s.turns++
	s.began = cmp.Or(s.began, d.now)
	known.rating = said
	known.last = d.now
	known.lapsed = 0
	known.turn = s.turns
	known.origin = heard
}

// hasSampled reports whether a rate was stated for the scope, from any port.
func (s *sampling) hasSampled(of scope) bool {
	return slices.ContainsFunc(s.subjects[of.subject], func(old *statement) bool {
		return old.basis == stated && old.origin != foreseen && old.stream.domain == of.stream.domain
	})
}

func (s *sampling) add(said *statement) {
	if s.scopes == nil || len(s.scopes) == maxScopes {
		s.scopes = map[scope]*statement{}
		s.subjects = map[subject][]*statement{}
		s.answers = map[question]rating{}
	}
	s.scopes[said.scope] = said
	s.byInterface = s.byInterface || said.kind == ofInterface
	s.subjects[said.subject] = append(s.subjects[said.subject], said)
	if kind, grouped := groupOf[said.kind]; grouped {
		group := subject{kind: kind}
		s.subjects[group] = append(s.subjects[group], said)
	}
	s.forgetAnswers()
}

// scope says what an option record is about.
func (v *values) scope(t *template, from stream) scope {
	from.domain = cmp.Or(uint32(v.number[scopeDomain]), from.domain)
	switch {
	case t.has(sampler):
		return scope{subject{ofSampler, v.number[sampler]}, from}
	case v.number[ingress] != 0 || v.number[egress] != 0:
		return scope{subject{ofInterface, cmp.Or(v.number[ingress], v.number[egress])}, from}
	case v.number[scopeTemplate] != 0:
		return scope{subject{ofTemplate, v.number[scopeTemplate]}, from}
	}
	return scope{subject{kind: ofDomain}, from}
}

// contradicts reports whether two exporters state different rates for one subject.
func (s *sampling) contradicts(other *sampling) bool {
	for _, ours := range s.scopes {
		for _, theirs := range other.subjects[ours.subject] {
			if ours.stream.domain == theirs.stream.domain && ours.rating != theirs.rating {
				return true
			}
		}
	}
	return false
}
