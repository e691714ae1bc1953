package baseline

import "github.com/treeline-net/treeline/testnet/sim/cost"

// recordSize is the bytes of one flow's record in IPFIX.
const recordSize = 48

type central struct {
	*Work
	*cost.Meter
	collector int
}

// Central sends a record for each flow to one collector, as unsampled IPFIX
// would. The collector stands where the first metric's root does.
func Central(w *Work) Baseline {
	return &central{w, cost.NewMeter(len(w.Roster.Sites())), newTree(w.Roster, w.Specs[0].Name).from}
}

func (c *central) Advance(second int) error {
	c.Running = second > c.Free
	for site := range c.Roster.Sites() {
		if flows := c.History.At(site, second).Flows; flows > 0 {
			c.Count(site, c.collector, flows, flows*recordSize)
		}
	}
	return nil
}
