package netflow

import (
	"cmp"
	"slices"
	"time"
)

// A question is all that decides which of the exporter's stated rates a record takes.
type question struct {
	stream     stream
	template   uint16
	hasSampler bool
	sampler    uint64
	metered    uint64 // the interface, if rates go by it
}

// ratingFor is what the exporter has said of a data record, there or before.
func (d *Decoder) ratingFor(id uint16, t *template, v *values) rating {
	if own := v.rating(t); own.basis != silent {
		return own
	}
	s := &d.from.sampling
	if len(s.scopes) == 0 {
		switch {
		case v.number[sampler] != 0 || d.now < s.promised:
			return rating{basis: unknown}
		case d.awaitsRate(t, v):
			return rating{basis: awaited}
		}
		return rating{}
	}
	q := question{stream: d.stream, template: id, hasSampler: t.has(sampler), sampler: v.number[sampler]}
	if s.byInterface {
		q.metered = v.meteredAt()
	}
	if second := d.now / int64(time.Second); second != s.answered || len(s.answers) == maxScopes {
		s.answered = second
		s.forgetAnswers()
	}
	if q == s.asked {
		return d.asSent(s.told)
	}
	answer, known := s.answers[q]
	if !known {
		answer = s.answer(q, d.now)
		s.answers[q] = answer
	}
	s.asked = q
	s.told = answer
	return d.asSent(answer)
}

func (s *sampling) forgetAnswers() {
	clear(s.answers)
	s.asked = question{}
}

// meteredAt is the interface at which a record's packets were sampled, or 0.
func (v *values) meteredAt() uint64 {
	if v.number[direction] == 1 {
		return cmp.Or(v.number[egress], v.number[ingress])
	}
	return v.number[ingress]
}

// subjects lists those that a record belongs to, the narrowest first.
func (q question) subjects() []subject {
	subjects := []subject{
		{ofSampler, q.sampler}, {ofInterface, q.metered}, {ofTemplate, uint64(q.template)}, {kind: ofDomain},
	}
	if !q.hasSampler {
		subjects = append(subjects, subject{kind: ofAnySampler})
	}
	if q.metered == 0 {
		subjects = append(subjects, subject{kind: ofAnyInterface})
	}
	return subjects
}

// nearness ranks the stream that made a statement, for a record of another. Some
// routers state their rates in a domain of its own, or from a port of its own.
func nearness(of scope, record stream) (rank int, applies bool) {
	if of.stream.port != record.port {
		rank += 2
	}
	if of.stream.domain != record.domain || of.stream.format != record.format {
		return rank + 1, of.kind != ofTemplate // whose ID means nothing in another domain
	}
	return rank, true
}

// farthest is the highest rank that nearness gives: another port and another domain.
const farthest = 3

// answer finds a record's rate: from the nearest stream that has stated one, for the narrowest
// subject on which its current statements agree. Only if there is none does a stale one count.
func (s *sampling) answer(q question, now int64) rating {
	var stale *statement
	subjects, differ := q.subjects(), false
	for rank := range farthest + 1 {
		for _, about := range subjects {
			var fresh []*statement
			for _, said := range s.subjects[about] {
				near, applies := nearness(said.scope, q.stream)
				switch {
				case !applies || near != rank:
				case !said.stale(now):
					fresh = append(fresh, said)
				case said.origin != foreseen && (stale == nil || said.turn > stale.turn):
					stale = said
				}
			}
			if shared, ok := agreed(fresh); ok {
				return shared
			}
			differ = differ || len(fresh) > 0
		}
	}
	switch {
	case differ:
		return rating{basis: unknown}
	case stale != nil:
		return stale.afterLapse(q, now)
	}
	return s.unlisted(q, now)
}

// agreed returns the rating that the statements share. Of those that differ only
// in their port, the latest stands: the exporter has come back on another.
func agreed(statements []*statement) (shared rating, ok bool) {
	slices.SortFunc(statements, func(a, b *statement) int { return cmp.Compare(b.turn, a.turn) })
	seen := map[scope]bool{}
	for _, said := range statements {
		portless := said.scope
		portless.stream.port = 0
		if seen[portless] || said.origin == foreseen && statements[0].origin != foreseen {
			continue
		}
		if said.rating != statements[0].rating {
			return rating{}, false
		}
		seen[portless] = true
		shared, ok = said.rating, true
	}
	return shared, ok
}

// afterLapse rates a record whose only statement is out of date.
func (s *statement) afterLapse(q question, now int64) rating {
	s.lapsed = cmp.Or(s.lapsed, now)
	switch {
	case s.basis == silent, s.rating == unsampled:
		return s.rating
	case q.sampler != 0 && s.kind == ofSampler && s.origin == heard: // the record shows it to be at work
		return s.rating
	case q.sampler == 0 && s.steady() && now-s.lapsed > slowRenewal: // a router with no sampler says nothing
		return rating{}
	}
	return rating{basis: unknown}
}

// unlisted rates a record that none of the exporter's statements speaks of.
func (s *sampling) unlisted(q question, now int64) rating {
	bySampler := q.hasSampler && s.subjects[subject{kind: ofAnySampler}] != nil
	whole := s.complete || s.began == 0 || now-s.began >= tableWait
	if q.sampler == 0 && (bySampler || q.metered != 0 && whole) {
		return unsampled
	}
	for _, said := range s.scopes {
		if q.sampler != 0 || said.basis != silent && !said.stale(now) {
			return rating{basis: unknown}
		}
	}
	return rating{}
}
