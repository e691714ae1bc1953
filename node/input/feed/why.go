package feed

import (
	"context"
	"errors"
	"net/netip"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// Why waits for the next tick. It gives the verdict on an area or, with none named, that on the
// site and those on its raised areas, up to limit in all. Its errors are gRPC statuses.
func (f *Feed) Why(ctx context.Context, area string, limit int) (*treelinev1.WhyResponse, error) {
	reasons, err := f.Inbox.Why(ctx, spelling.Tidy(area))
	switch {
	case errors.Is(err, site.ErrNoArea):
		return nil, status.Errorf(codes.NotFound, `%s has no area %.64q; its areas are by %s, and "treeline why %[1]s" `+
			"lists those that are raised", f.Site, area, f.Status().AreasBy)
	case errors.Is(err, site.ErrBusy):
		return nil, status.Errorf(codes.ResourceExhausted, "%v; try again in a second", err)
	case err != nil:
		return nil, status.Errorf(codes.Unavailable, `%s has closed no tick in time; see "treeline status"`, f.Site)
	}

	response := &treelinev1.WhyResponse{}
	add := func(area congestion.Area, verdict *congestion.Verdict) {
		described := &treelinev1.Verdict{
			Site: string(f.Site), Time: timestamppb.New(reasons.Tick.Time()), WindowS: uint32(f.Window.Seconds()),
			Congestion: describeLive(verdict, f.Status().Described.GetInput()),
		}
		if area != (congestion.Area{}) {
			described.Area = new(area.String())
		} else {
			described.Congestion.Port = reasons.Site.Link
		}
		response.Verdicts = append(response.Verdicts, described)
	}
	add(reasons.Area, &reasons.Verdict)
	nameClients(response.Verdicts[0], &reasons)
	if area == "" {
		raised := reasons.Site.Areas[:min(len(reasons.Site.Areas), limit-1)]
		for i := range raised {
			add(raised[i].Area, &raised[i].Verdict)
		}
		response.LeftOut = uint32(reasons.Site.RaisedAreas - len(raised))
	}
	return response, nil
}

func nameClients(verdict *treelinev1.Verdict, reasons *site.Reasons) {
	for _, s := range reasons.Sufferers {
		sign := &reasons.Signs[s.Sign]
		verdict.Sufferers = append(verdict.Sufferers,
			&treelinev1.Sufferer{Client: clientName(s.Client), Sign: sign.Name, Value: s.Value, Unit: string(sign.Unit)})
	}
	for _, f := range reasons.Fillers {
		verdict.Fillers = append(verdict.Fillers,
			&treelinev1.Filler{Client: clientName(f.Client), Share: f.Share, DownBitsPerS: f.Down, UpBitsPerS: f.Up})
	}
}

// clientName gives a single address without its length.
func clientName(client netip.Prefix) string { return congestion.Area{Prefix: client}.String() }
