package wire

import (
	"math"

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

func (e *edge) encodeKeyDoubts(doubts []aggregate.KeyDoubt) (encoded []*peerv1.Doubt) {
	for _, d := range doubts {
		encoded = append(encoded, &peerv1.Doubt{
			Number: e.keys.of[d.Key], Spread: roundUp(d.Spread), Shared: roundUp(d.Shared),
		})
	}
	return encoded
}

func (e *edge) decodeKeyDoubts(encoded []*peerv1.Doubt) (doubts []aggregate.KeyDoubt, err error) {
	for _, m := range encoded {
		key, ok := e.keys.at(uint64(m.GetNumber()))
		if !ok {
			return nil, errMalformed
		}
		doubts = append(doubts, aggregate.KeyDoubt{Key: key, Spread: float64(m.GetSpread()), Shared: float64(m.GetShared())})
	}
	return doubts, nil
}
