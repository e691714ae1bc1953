package packet

import "time"

const (
	// maxCopies is the most frames that a mirror makes of a packet at one place.
	maxCopies = 4
	// maxNumberedCopies replaces it for a packet with an IP ID, which a sender is less likely to repeat.
	maxNumberedCopies = 8
	// maxPlaces is the most places at which a mirror sees a packet.
	maxPlaces = 8
)

// A Repeat is a frame that equals an earlier one, link headers and all.
type Repeat struct {
	Age    time.Duration // since the last of them that counted
	Copies int           // that were dropped since then
}

// A run is the frames of equal packets, each within DuplicateWindow of the one before.
//
// Only those at the place of the first can count: the others show the same packets a hop further on.
// At that place a repeat is a copy too, unless its session says otherwise or it comes too late. But a
// mirror makes only a few copies. A run that outgrows them is a flood, in which every frame counts,
// those already dropped included, unless its rhythm shows that the mirror multiplies the flood.
type run struct {
	counted         int64  // when the last frame that counted passed
	here, elsewhere uint64 // frames, by their place
	streak          uint8  // frames here, from the last that is known to be real
	dropped         uint8  // of those
	copies          uint8  // of those, since counted
	flood           bool
	scattered       bool // over more places than a mirror has, so all of them are "here"
	rhythm          rhythm
}

// addHere takes a frame of a run that is no flood so far. Like the other adds, it returns what Count does.
func (r *run) addHere(now int64, numbered bool, resent func(Repeat) bool) int {
	r.here++
	age := time.Duration(now - r.counted)
	if resent != nil && resent(Repeat{Age: age, Copies: int(r.copies)}) {
		r.counted, r.streak, r.dropped, r.copies = now, 1, 0, 0
		return 1
	}
	r.streak++
	switch {
	case r.streak > maxNumberedCopies, r.streak > maxCopies && !numbered:
		return r.beginFlood()
	case age > DuplicateWindow:
		r.counted, r.copies = now, 0
		return 1
	}
	r.dropped++
	r.copies++
	return 0
}

func (r *run) addElsewhere() int {
	if r.elsewhere < (maxPlaces-1)*r.here {
		r.elsewhere++
		return 0
	}
	r.scattered = true // as by a sender that varies its TTL
	if r.flood {
		return 1
	}
	return r.beginFlood() + int(min(r.elsewhere, maxPlaces*maxNumberedCopies))
}

func (r *run) beginFlood() int {
	r.flood = true
	r.rhythm = rhythm{copies: 1, early: r.streak}
	return int(r.dropped) + 1
}

func (r *run) addToFlood(gap int64, mirrorDoubles bool) int {
	r.here++
	return r.rhythm.add(uint32(max(gap, 0)), mirrorDoubles)
}

// A habit is whether the mirror makes copies at one place at all. A network card that hands over a
// flood in twos gives it the same rhythm as such a mirror, but leaves other packets single.
type habit struct {
	since    uint32 // the number of the first sighting that is not judged yet
	repeated uint32 // of the packets since then
	single   bool
}

func (h *habit) note(r *run) {
	if r.here == 1 {
		h.repeated++
	}
}

// doubles is true until enough packets show otherwise. next is the number of the next sighting.
func (h *habit) doubles(next uint32) bool {
	const enough, rare = 1024, 100
	if packets := next - h.since; packets >= enough {
		*h = habit{since: next, single: h.repeated < packets/rare}
	}
	return !h.single
}
