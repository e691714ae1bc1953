package flood

const (
	// mostTide is the most by which a site's growth raises what is expected of a target.
	mostTide = 4
	// tideGain smooths that growth over about 10 s.
	tideGain = 0.1
)

// A tide is how much busier than usual a site is, floods apart. Usual rates follow too slowly
// for a morning, since they must not follow an attack that ramps up.
type tide struct{ now, smooth, usual float64 }

func (t *tide) learn(calm, gain float64) {
	t.smooth += max(gain, tideGain) * (calm - t.smooth)
	t.usual += gain * (calm - t.usual)
}

// at is the factor on the usual rate of a block, given its packets. A narrow block gets only
// as much as the rest of the site has grown, so that it cannot excuse itself.
func (t *tide) at(b block, packets, usual float64) float64 {
	factor := t.smooth / max(t.usual, 1)
	if b.bits > b.choose(network4, network6) {
		factor = min(factor, (t.now-packets+1)/max(t.usual-usual, 1))
	}
	return min(max(factor, 1), mostTide)
}
