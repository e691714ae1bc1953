package export

import (
	"cmp"
	"time"
)

const (
	// maxScopes is the most rates kept for one exporter. Past it, all are learnt anew.
	maxScopes = 1 << 12
	maxRate   = 1 << 32
	// several stands for the rate of a group whose members differ.
	several = -1
	// rateWait is how long an exporter that has a template for rates is expected to
	// state one. After that it is taken to have no sampler.
	rateWait = int64(10 * time.Minute)
)

// A scope is the records to which an option record's rate applies.
type scope struct {
	id     uint64
	stream stream // zero for all of the exporter's
	kind   scopeKind
}

type scopeKind uint32

const (
	ofStream scopeKind = iota
	ofSampler
	ofInterface
	ofTemplate
	ofAnySampler // not stated: the rate that all the samplers share
)

// sampling is the rates that one exporter has stated in option records.
type sampling struct {
	rates      map[scope]statement // each with the scope that it was stated for
	first      []statement
	awaitUntil int64 // 0 until a template for rates has come
}

type statement struct {
	scope scope
	rate  float64
}

// expect notes a template for rates.
func (s *sampling) expect(now int64) { s.awaitUntil = cmp.Or(s.awaitUntil, now+rateWait) }

// state notes a rate, or 0 for none. Some routers state theirs in a domain of
// its own, so it also serves the streams that state none, unless another differs.
func (s *sampling) state(of scope, rate float64) {
	if s.awaitUntil = -1; rate == 0 {
		return
	}
	if _, known := s.rates[of]; !known {
		if s.rates == nil || len(s.first) == maxScopes {
			s.rates, s.first = map[scope]statement{}, nil
		}
		s.first = append(s.first, statement{of, rate})
	}
	s.rates[of] = statement{of, rate}
	if of.kind != ofTemplate { // whose ID means nothing in another stream
		s.share(scope{kind: of.kind, id: of.id}, of, rate)
	}
	if of.kind == ofSampler {
		s.share(scope{kind: ofAnySampler, stream: of.stream}, of, rate)
		s.share(scope{kind: ofAnySampler}, of, rate)
	}
}

func (s *sampling) share(group, member scope, rate float64) {
	switch old, known := s.rates[group]; {
	case !known, old.scope == member && old.rate != several:
		s.rates[group] = statement{member, rate}
	case old.rate != rate:
		s.rates[group] = statement{member, several}
	}
}

// rate returns the stated rate of a data record, or 0.
func (s *sampling) rate(from stream, template uint16, v *values) float64 {
	if len(s.rates) == 0 {
		return 0
	}
	scopes := []scope{
		{kind: ofSampler, id: v.number[sampler]}, {kind: ofInterface, id: v.number[ingress]},
		{kind: ofTemplate, id: uint64(template)}, {kind: ofStream}, {kind: ofAnySampler},
	}
	if v.number[sampler] != 0 { // another sampler's rate says nothing of this one's
		scopes = scopes[:len(scopes)-1]
	}
	for _, within := range [...]stream{from, {}} {
		for _, of := range scopes {
			of.stream = within
			if rate := s.rates[of].rate; rate > 0 {
				return rate
			}
		}
	}
	return 0
}

// likely reports whether a record with no stated rate is sampled all the same.
func (s *sampling) likely(v *values, now int64) bool {
	return v.number[sampler] != 0 || len(s.rates) > 0 || now < s.awaitUntil
}

// scope says what an option record is about.
func (v *values) scope(t *template, from stream) scope {
	from.domain = cmp.Or(uint32(v.number[scopeDomain]), from.domain)
	switch {
	case t.has(sampler):
		return scope{kind: ofSampler, id: v.number[sampler], stream: from}
	case v.number[ingress] != 0:
		return scope{kind: ofInterface, id: v.number[ingress], stream: from}
	case v.number[scopeTemplate] != 0:
		return scope{kind: ofTemplate, id: v.number[scopeTemplate], stream: from}
	}
	return scope{kind: ofStream, stream: from}
}

// rate is the one that a record itself states, in any of the ways of RFC 3954
// and RFC 5477, or 0.
func (v *values) rate(t *template) float64 {
	if !t.hasRate() {
		return 0
	}
	n := func(f field) float64 { return float64(v.number[f]) }
	var rate float64
	switch {
	case n(sampleSize) > 0 && n(population) > 0:
		rate = n(population) / n(sampleSize)
	case n(packetInterval) > 0 && t.has(packetSpace):
		rate = (n(packetInterval) + n(packetSpace)) / n(packetInterval)
	case n(timeInterval) > 0:
		rate = (n(timeInterval) + n(timeSpace)) / n(timeInterval)
	case v.probability > 0:
		rate = 1 / v.probability
	default: // with no space beside it, routers mean a packet interval as the rate
		rate = cmp.Or(n(randomInterval), n(interval), n(packetInterval))
	}
	if rate < 1 || rate > maxRate {
		return 0
	}
	return rate
}
