package feed

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// Why gives the verdict on the site.
func (f *Feed) Why(_ context.Context, _ string, _ int) (*treelinev1.WhyResponse, error) {
	now := f.Status().Described
	verdict := &treelinev1.Verdict{
		Site: string(f.Site), Time: now.GetTick(), WindowS: uint32(f.Window.Seconds()), Congestion: now.GetCongestion(),
	}
	return &treelinev1.WhyResponse{Verdicts: []*treelinev1.Verdict{verdict}}, nil
}
