package serve

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func (s *Server) applyAlerts(_ context.Context, request *treelinev1.ApplyAlertsRequest) (*treelinev1.ApplyAlertsResponse, error) {
	applied, err := alert.Apply(s.Ledger, s.AlertCluster(), request.GetRules())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &treelinev1.ApplyAlertsResponse{Alerts: applied}, saved(s.Ledger, nil)
}

func (s *Server) deleteAlert(_ context.Context, request *treelinev1.DeleteAlertRequest) (*treelinev1.DeleteAlertResponse, error) {
	book := s.Ledger
	name, err := alert.Find(book, request.GetName())
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return &treelinev1.DeleteAlertResponse{Name: name}, saved(book, book.Delete(ledger.Alert, name))
}

func (s *Server) listAlerts(context.Context, *treelinev1.ListAlertsRequest) (*treelinev1.ListAlertsResponse, error) {
	list := &treelinev1.ListAlertsResponse{Alerts: alert.List(s.Ledger, s.AlertCluster())}
	if site, live := s.AlertLine().Sender(s.Ledger); live {
		list.Sender = new(string(site))
	}
	return list, nil
}

// AlertCluster is what alerts can refer to.
func (s *Server) AlertCluster() alert.Cluster {
	return alert.Cluster{
		Specs: s.Metrics.Current().Specs(), Rules: s.Rules.Current(),
		Roster: s.Overlay.Snapshot().Roster, Now: aggregate.Tick(s.Overlay.Now().Unix()),
	}
}

// AlertLine is the sites in line to send alerts. It goes by gossip alone, on which
// nodes come to agree; which hosts they find silent may differ for good.
func (s *Server) AlertLine() alert.Line {
	known := s.Overlay.Snapshot()
	down := dht.NewSet(slices.Collect(maps.Keys(known.Absent))...)
	return alert.LineOf(dht.View{Shape: known.View.Shape, Down: down, Declined: known.Declined}, s.Ledger)
}
