package playback

import "math/bits"

const (
	// DefaultTurns is how many light flows get a part in one second, unless Player.Turns says otherwise.
	DefaultTurns = 1 << 17
	// A flow is light if it has under one part in heavyShare of all the bytes.
	heavyShare = 1 << 13
)

// turns keeps the parts of a second to a number that a site can count. With more flows than
// that, the light ones take turns, and each then gets all that it has had since its last.
//
// The flows whose turn it is are those with keys in an arc, which moves on each second. So
// their sum stays steady, also while their number changes.
type turns struct {
	from, arc uint64  // an arc of 0 holds all
	light     float64 // the bytes in a nanosecond under which a flow is light
}

// next begins a second.
func (t *turns) next(flows, most int) {
	t.from += t.arc
	t.arc = 0
	if flows > most {
		t.arc, _ = bits.Div64(uint64(most), 0, uint64(flows))
	}
}

// close ends one, in which so many bytes were played.
func (t *turns) close(bytes uint64) { t.light = float64(bytes) / float64(heavyShare*second) }

func (t *turns) waits(p *piece) bool {
	if t.arc == 0 || p.flow-t.from < t.arc {
		return false
	}
	return float64(p.counts[0].Bytes+p.counts[1].Bytes) < t.light*float64(p.length)
}
