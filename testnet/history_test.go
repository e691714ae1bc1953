package testnet_test

import (
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// auditHistory holds what was kept through the faults to the generators' totals, as
// the site that was hit finds it. Its own must reach back to before its first fault.
func (r *rehearsal) auditHistory(firstWhole time.Time) {
	client, err := api.Dial(r.node(root()).Listen)
	r.must(err)
	defer client.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	began := r.auditor[root()].starts[0]
	for _, metric := range []string{"traffic", "top_dst"} {
		for _, zone := range []string{"/", "east", "west", string(root())} {
			past, err := client.History(r.ctx, &treelinev1.HistoryRequest{Metric: metric, Zone: zone, Since: began.Format(time.RFC3339), Points: 1000})
			r.must(err)
			points := past.GetPoints()
			if len(points) == 0 || points[0].GetAnswer().GetTime().AsTime().After(firstWhole) {
				r.Errorf("%s in %s has lost its beginning", metric, zone)
			}
			for _, point := range points {
				if err := r.audit(point.GetAnswer()); err != nil {
					r.Errorf("the kept answer of %s in %s for %v is false: %v", metric, zone, point.GetAnswer().GetTime().AsTime(), err)
				}
			}
		}
	}
}
