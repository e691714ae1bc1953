package wire

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/precision"
)

// roundUp shortens an upper bound so that it still is one.
func roundUp(bound float64) float32 {
	short := float32(bound)
	if float64(short) < bound {
		return math.Nextafter32(short, math.MaxFloat32)
	}
	return short
}

func encodeDoubts(doubts []aggregate.CellDoubt) (encoded []*peerv1.Doubt) {
	for _, d := range doubts {
		encoded = append(encoded, &peerv1.Doubt{
			Number: uint32(d.Cell), Spread: roundUp(d.Spread), Weight: d.Weight, Shared: roundUp(d.Shared),
			Lost: d.Lost, Spurious: d.Spurious,
		})
	}
	return encoded
}

func decodeDoubts(encoded []*peerv1.Doubt) (doubts []aggregate.CellDoubt) {
	for _, m := range encoded {
		doubts = append(doubts, aggregate.CellDoubt{Cell: int(m.GetNumber()), Doubt: precision.Doubt{
			Spread: float64(m.GetSpread()), Weight: m.GetWeight(), Shared: float64(m.GetShared()),
			Lost: m.GetLost(), Spurious: m.GetSpurious(),
		}})
	}
	return doubts
}

// shorten keeps the upper half of a bound's bits, rounded up, since keys are many. That adds under 1%.
// It stops at the greatest finite value, a spread at which any count is unbounded already.
func shorten(bound float64) uint32 {
	const greatest = 0x7f7f
	return min((math.Float32bits(roundUp(bound))+0xffff)>>16, greatest)
}

func lengthen(short uint32) float64 { return float64(math.Float32frombits(short << 16)) }

func (e *edge) encodeKeyDoubts(doubts []aggregate.KeyDoubt) (encoded []uint32) {
	for _, d := range doubts {
		encoded = append(encoded, e.keys.of[d.Key], shorten(d.Spread), shorten(d.Shared))
	}
	return encoded
}

func (e *edge) decodeKeyDoubts(encoded []uint32) (doubts []aggregate.KeyDoubt, err error) {
	for d := range slices.Chunk(encoded, 3) {
		key, ok := e.keys.at(uint64(d[0]))
		if !ok || len(d) < 3 {
			return nil, errMalformed
		}
		doubts = append(doubts, aggregate.KeyDoubt{Key: key, Spread: lengthen(d[1]), Shared: lengthen(d[2])})
	}
	return doubts, nil
}
