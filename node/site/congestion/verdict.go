package congestion

// coveredShare is the part of a place's bytes whose clients must show round trips, unless half
// of all its clients do. The rest share the same queues, so it need not be most.
const coveredShare = 0.2

// A hearing weighs the signs of one place.
type hearing struct {
	place   *place
	clock   *clock
	judges  [voted]judge
	links   []Link
	exports bool // flow records came in the window
	tcp     bool // so did download segments

	weight   level // of the signs that clients vote on
	covered  bool  // signs of time are judged, on clients who stand for the traffic
	learning bool  // they would be, with a baseline
	high     bool  // some sign is high, if perhaps only by chance
	timed    int   // the most clients that any sign of time has heard from
}

// verdict also sets what the hearing found.
func (h *hearing) verdict() Verdict {
	v := Verdict{Clients: h.place.load.clients(h.clock, maxSlots)}
	h.hearClients(&v)
	fromLinks, unsure := h.hearLinks(&v)
	v.Suffering = suffering(&v)
	v.Clients = max(v.Clients, v.Suffering)

	recent, heavier := h.place.load.recent(), UtilisationDown
	if recent.bytes[up] > recent.bytes[down] {
		heavier = UtilisationUp
	}
	measured, packets := v.Signs[heavier].HasValue, float64(recent.packets)
	switch weight := h.weight + fromLinks; {
	case weight >= severe: // one severe sign, or two raised ones
		v.State = Congested
	case weight == raised:
		v.State = Warning
	case h.place.resumed && !h.clock.endsWindow():
		v.State = NoData
	case h.covered:
		v.State = Normal
	case h.learning:
		v.State = Learning
	case unsure != "":
		v.State, v.Advice = Unjudged, []Advice{unsure}
	case measured && (packets > 0 || len(h.links) > 0):
		v.State = Normal
	case packets > 0 && h.place.load.pipe != nil && h.clock.slot == firstSlot:
		v.State = Learning // it has no utilisation yet
	case packets >= busyPackets*h.clock.secondsOf(1):
		v.State, v.Advice = Unjudged, h.advice()
	}
	return v
}

// hearClients describes the signs that are voted on.
func (h *hearing) hearClients(v *Verdict) {
	var queue level // three signs time the same queues, so they count as one
	judged := 0
	for i := range h.judges {
		j, sign := &h.judges[i], &v.Signs[i]
		window := j.window(h.clock)
		*sign = describe(j, &h.place.polls[i], window)
		h.high = h.high || sign.Multiple >= j.rule.raise
		if !j.rule.isTime() {
			h.weight += j.level
			continue
		}
		queue = max(queue, j.level)
		clients := int(h.place.polls[i].window(h.clock).count)
		h.timed = max(h.timed, clients)
		if j.able(window) {
			judged = max(judged, clients)
		}
	}
	h.weight += queue

	recent := h.place.load.recent()
	heardEnough := recent.heard >= coveredShare*recent.total()
	h.covered = judged > 0 && (heardEnough || 2*judged >= v.Clients)
	young := h.clock.second < h.clock.windowSeconds()-1 && h.timed > 0
	h.learning = judged == 0 && (young || h.timed >= quorum && (heardEnough || 2*h.timed >= v.Clients))
}

// describe gives a sign by the poll that judges it, and the one that has all the place's clients.
func describe(j *judge, all *poll, window tally) Sign {
	sign := Sign{
		Name: j.rule.name, Unit: j.rule.unit, Raised: j.level > calm,
		Value: all.recent.value(), HasValue: all.recent.samples > 0, Samples: uint64(all.recent.samples + 0.5),
		Clients: int(window.count), Suffering: int(window.severe),
	}
	if j.level == raised {
		sign.Suffering = int(window.raised)
	}
	if all.baseline.learnt() {
		sign.Baseline, sign.HasBaseline = float64(all.baseline.Value), true
	}
	if j.baseline.learnt() && window.count > 0 {
		sign.Multiple, sign.HasMultiple = j.multiple(window.mean), true
	}
	return sign
}

// hearLinks describes the utilisation each way, and gives the weight that it adds. It has
// advice if a link may be full, or is and nothing shows whether anybody suffers.
func (h *hearing) hearLinks(v *Verdict) (weight level, unsure Advice) {
	l := &h.place.load
	recent, clients := l.recent(), l.clients(h.clock, 2)
	for way := range ways {
		u, sign := l.utilisation(h.clock, way, h.links), &v.Signs[UtilisationDown+way]
		rule := &rules[UtilisationDown+way]
		*sign = Sign{Name: rule.name, Unit: rule.unit, Value: u.value, HasValue: u.known}
		if u.known {
			sign.Clients = clients
		}
		if !l.full[way] {
			if u.doubt > vague && u.value+u.doubt >= 1 {
				unsure = SampleMore
			}
			continue
		}
		// Counters alone name no client, and are taken to be of many.
		shared := clients == 0 || clients >= quorum && 2*float64(recent.heaviest[way]) < recent.bytes[way]
		wayLevel := calm
		switch {
		case h.weight > calm, shared && (h.covered || h.learning):
			wayLevel = raised
		case h.covered: // one client fills it, and the others do well
		case shared:
			wayLevel, sign.Suffering = severe, clients
		case clients > quorum && u.value-u.doubt >= overloaded: // one client floods it, and all lose packets
			wayLevel, sign.Suffering = severe, clients
		case clients > 1:
			unsure = CheckFiller
		}
		sign.Raised = wayLevel > calm
		weight = max(weight, wayLevel)
	}
	return weight, unsure
}

// tells reports whether a sign says who suffers: the raised ones do or, if clients raised none, those
// of time. A lost segment or FIN befalls some clients even in calm.
func tells(v *Verdict, sign int) bool {
	for i := range voted {
		if v.Signs[i].Raised {
			return v.Signs[sign].Raised
		}
	}
	return sign >= voted || rules[sign].isTime()
}

func suffering(v *Verdict) (clients int) {
	for i := range v.Signs {
		if tells(v, i) {
			clients = max(clients, v.Signs[i].Suffering)
		}
	}
	return clients
}

func (h *hearing) advice() []Advice {
	switch {
	case h.exports && h.timed == 0:
		return []Advice{StateCapacity, CapturePackets}
	case h.tcp && h.timed == 0:
		return []Advice{CaptureBothWays, StateCapacity}
	case h.timed > 0 && h.timed < quorum:
		return []Advice{SeeMoreClients, StateCapacity}
	}
	return []Advice{StateCapacity}
}
