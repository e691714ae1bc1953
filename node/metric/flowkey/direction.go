package flowkey

// A Direction says how a packet runs, as seen from all the prefixes that a cluster's sites
// serve. Its numbers are in keys and in stored flows, so they may not change.
type Direction uint8

// The directions. The zero Direction is not known, as while no site serves anything.
const (
	In       Direction = iota + 1 // only its destination is served
	Out                           // only its source is
	Internal                      // both are
	Transit                       // neither is
)

// DirectionNames has the names of the directions, from In to Transit.
var DirectionNames = []string{"in", "out", "internal", "transit"}

func (d Direction) String() string {
	if d < In || d > Transit {
		return "unknown"
	}
	return DirectionNames[d-In]
}

// Reverse is the direction of a packet's reply.
func (d Direction) Reverse() Direction {
	switch d {
	case In:
		return Out
	case Out:
		return In
	}
	return d
}
