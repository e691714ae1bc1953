package export

import "cmp"

const (
	// maxScopes is the most rates kept for one exporter. Later scopes are ignored.
	maxScopes = 1 << 12
	maxRate   = 1 << 32
	// several stands for the rate of a group whose members differ.
	several = -1
)

// A scope is the records to which an option record's rate applies.
type scope struct {
	id         uint64
	domain     uint32
	kind       scopeKind
	allDomains bool
}

type scopeKind uint8

const (
	ofDomain scopeKind = iota
	ofSampler
	ofInterface
	ofTemplate
	ofAnySampler // not stated: the rate that all the samplers share
)

// sampling is the rates that one exporter has stated in option records.
type sampling struct {
	rates map[scope]statement // each with the narrowest scope that it was stated for
	first []statement
}

type statement struct {
	scope scope
	rate  float64
}

// state notes a rate. Some routers state theirs in a domain of its own, so it
// also serves the domains that state none, as long as nothing contradicts it.
func (s *sampling) state(of scope, rate float64) {
	if _, known := s.rates[of]; !known {
		if len(s.first) == maxScopes {
			return
		}
		if s.first = append(s.first, statement{of, rate}); s.rates == nil {
			s.rates = map[scope]statement{}
		}
	}
	s.rates[of] = statement{of, rate}
	s.share(scope{id: of.id, kind: of.kind, allDomains: true}, of, rate)
	if of.kind == ofSampler {
		s.share(scope{kind: ofAnySampler, domain: of.domain}, of, rate)
		s.share(scope{kind: ofAnySampler, allDomains: true}, of, rate)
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

// rate returns the rate of a data record, or 0. With 0, sampled says that the
// exporter does sample, but at rates of which none can be chosen.
func (s *sampling) rate(domain uint32, template uint16, v *values) (rate float64, sampled bool) {
	if len(s.rates) == 0 {
		return 0, false
	}
	for _, allDomains := range [...]bool{false, true} {
		for _, of := range [...]scope{
			{kind: ofSampler, id: v.number[sampler]}, {kind: ofInterface, id: v.number[ingress]},
			{kind: ofTemplate, id: uint64(template)}, {kind: ofDomain}, {kind: ofAnySampler},
		} {
			// A template's ID means nothing in another domain.
			if of.kind == ofTemplate && allDomains {
				continue
			}
			if of.allDomains = allDomains; !allDomains {
				of.domain = domain
			}
			if rate = s.rates[of].rate; rate > 0 {
				return rate, true
			}
			sampled = sampled || rate == several
		}
	}
	return 0, sampled
}

// scope says what an option record is about.
func (v *values) scope(t *template, domain uint32) scope {
	if t.has(scopeDomain) && v.number[scopeDomain] != 0 {
		domain = uint32(v.number[scopeDomain])
	}
	switch {
	case t.has(sampler):
		return scope{kind: ofSampler, id: v.number[sampler], domain: domain}
	case v.number[ingress] != 0:
		return scope{kind: ofInterface, id: v.number[ingress], domain: domain}
	case v.number[scopeTemplate] != 0:
		return scope{kind: ofTemplate, id: v.number[scopeTemplate], domain: domain}
	}
	return scope{kind: ofDomain, domain: domain}
}

// rate is the one that a record itself states, in any of the ways of RFC 3954
// and RFC 5477, or 0.
func (v *values) rate(t *template) float64 {
	if t.present&rateFields == 0 {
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
