package packet

import (
	"slices"
	"time"
)

const (
	// shares is what a packet is divided into, so that each of 1 to maxCopies frames has a whole number.
	shares = 12
	// bar is how many frames are judged together. By chance, random gaps pass for a mirror's in about
	// one bar of several thousand.
	bar = 4 * shares
	// clockStep is by how much rounding alone can make two gaps differ.
	clockStep = uint32(time.Microsecond)
)

// A rhythm finds how many frames a mirror makes of each packet of a flood. The frames are all equal, so
// only their times can tell: copies follow their packet closely, so of n frames every nth ends a longer gap.
type rhythm struct {
	gaps [maxCopies - 1]uint32 // the latest first, in nanoseconds
	// beats[n-2][i] counts this bar's frames, at i modulo n, whose gap was clearly the longest of the last n.
	beats  [maxCopies - 1][maxCopies]uint8
	owed   int16 // shares that have yet to count; negative if too many did
	frames uint8 // in this bar
	early  uint8 // frames before the first bar, which are judged with it; then 0
	copies uint8 // frames for each packet
}

// add takes a frame that came gap after the one before, and returns how many packets to count now.
func (r *rhythm) add(gap uint32, mirrorDoubles bool) int {
	var longest uint32
	for i, earlier := range r.gaps {
		longest = max(longest, earlier)
		if gap > longest+longest/4+clockStep {
			r.beats[i][int(r.frames)%(i+2)]++
		}
	}
	r.gaps = [...]uint32{gap, r.gaps[0], r.gaps[1]}
	r.frames++
	r.owed += int16(shares / r.copies)

	// The first bar is judged as it goes, since the flood may end before it does.
	if r.frames == bar || r.early > 0 && r.frames%shares == 0 {
		copies := uint8(1)
		if mirrorDoubles {
			copies = r.judge()
		}
		r.owed += int16(r.early+r.frames) * (int16(shares/copies) - int16(shares/r.copies))
		r.copies = copies
	}
	if r.frames == bar {
		*r = rhythm{gaps: r.gaps, owed: r.owed, copies: r.copies}
	}
	packets := max(r.owed+shares-1, 0) / shares
	r.owed -= packets * shares
	return int(packets)
}

// judge returns the copies that this bar shows. It takes less to keep a verdict than to reach one.
func (r *rhythm) judge() uint8 {
	for n := uint8(maxCopies); n > 1; n-- {
		sixths := 5
		if n == r.copies {
			sixths = 4
		}
		if 6*int(slices.Max(r.beats[n-2][:])) >= sixths*int(r.frames/n) {
			return n
		}
	}
	return 1
}
