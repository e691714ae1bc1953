package serve

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func (s *Server) retire(_ context.Context, request *treelinev1.RetireRequest) (*treelinev1.RetireResponse, error) {
	site, err := dht.ParseSite(request.GetSite())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	book, name, known := s.Ledger, string(site), s.Overlay.Snapshot()
	switch {
	case !known.Roster.Sites().Has(site) && !book.Has(ledger.Site, name):
		return nil, unknownSite(site)
	case known.Running(site) && !request.GetUndo():
		return nil, status.Errorf(codes.FailedPrecondition, "site %s is running; stop its node first", site)
	}
	if request.GetUndo() {
		err = book.Delete(ledger.Retired, name)
	} else {
		err = book.Put(ledger.Retired, name, "")
	}
	return &treelinev1.RetireResponse{Site: name, Retired: !request.GetUndo()}, saved(book, err)
}

func (s *Server) revoke(_ context.Context, request *treelinev1.RevokeRequest) (*treelinev1.RevokeResponse, error) {
	id, err := secret.ParseID(request.GetId())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &treelinev1.RevokeResponse{Id: id}, saved(s.Ledger, s.Ledger.Put(ledger.Revoked, id, ""))
}

func (s *Server) relearn(ctx context.Context, _ *treelinev1.RelearnRequest) (*treelinev1.RelearnResponse, error) {
	if err := s.Feed.Relearn(ctx); err != nil {
		return nil, unavailable(err)
	}
	return &treelinev1.RelearnResponse{Site: string(s.site())}, nil
}

// saved makes a write to the ledger durable before it is acknowledged.
func saved(book *ledger.Ledger, written error) error {
	if written != nil {
		return status.Error(codes.ResourceExhausted, written.Error())
	}
	if err := book.Save(); err != nil {
		return status.Errorf(codes.Internal, "done, but this node cannot store it: %v", err)
	}
	return nil
}

func unknownSite(site dht.Site) error {
	return status.Errorf(codes.NotFound, "unknown site %q; \"treeline sites\" lists them", site)
}
