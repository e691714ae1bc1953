package serve

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/registry"
)

// write makes a change in the caller's name, and has it stored before it is acknowledged.
func (s *Server) write(ctx context.Context, e ledger.Entry) error {
	_, err := s.Ledger.WriteAll(signer(ctx), e)
	return registry.Saved(s.Ledger, err)
}

func (s *Server) retire(ctx context.Context, request *treelinev1.RetireRequest) (*treelinev1.RetireResponse, error) {
	site, err := dht.ParseSite(request.GetSite())
	if err != nil {
		return nil, invalid(err)
	}
	name, known := string(site), s.Overlay.Snapshot()
	switch {
	case !known.Roster.Sites().Has(site) && !s.Ledger.Has(ledger.Site, name):
		return nil, unknownSite(site)
	case known.Running(site) && !request.GetUndo():
		return nil, status.Errorf(codes.FailedPrecondition, "site %s is running; stop its node first", site)
	}
	err = s.write(ctx, ledger.Entry{Kind: ledger.Retired, Name: name, Deleted: request.GetUndo()})
	return &treelinev1.RetireResponse{Site: name, Retired: !request.GetUndo()}, err
}

func (s *Server) revoke(ctx context.Context, request *treelinev1.RevokeRequest) (*treelinev1.RevokeResponse, error) {
	id, err := secret.ParseID(request.GetId())
	if err != nil {
		return nil, invalid(err)
	}
	return &treelinev1.RevokeResponse{Id: id}, s.write(ctx, ledger.Entry{Kind: ledger.Revoked, Name: id})
}

var errNoIdentities = status.Error(codes.FailedPrecondition,
	"this cluster has no secret, so its sites have no identities")

func (s *Server) revokeSite(
	ctx context.Context, request *treelinev1.RevokeSiteRequest,
) (*treelinev1.RevokeSiteResponse, error) {
	site, err := dht.ParseSite(request.GetSite())
	switch {
	case err != nil:
		return nil, invalid(err)
	case s.Guard == nil:
		return nil, errNoIdentities
	case site == s.site():
		return nil, status.Errorf(codes.FailedPrecondition,
			"this node is site %s, and cannot be relied on to pass its own revocation on; name another with --node", site)
	}
	enrolled, known := s.Ledger.Signer(ledger.Site, string(site))
	response := &treelinev1.RevokeSiteResponse{
		Site: string(site), Unknown: !known, HeldSecret: enrolled.Kind == secret.Holder,
	}
	return response, s.write(ctx, identity.Expel(s.Ledger, site))
}

func (s *Server) renew(ctx context.Context, request *treelinev1.RenewRequest) (*treelinev1.RenewResponse, error) {
	if s.Guard == nil {
		return nil, errNoIdentities
	}
	var trusted []secret.Authority
	for _, key := range request.GetAuthorities() {
		if len(key) == len(secret.Authority{}) {
			trusted = append(trusted, secret.Authority(key))
		}
	}
	if !slices.Contains(trusted, signer(ctx).Authority) || len(trusted) > secret.MaxRing {
		return nil, status.Errorf(codes.InvalidArgument, "name up to %d secrets, the caller's own among them", secret.MaxRing)
	}
	due, invited, err := s.Guard.Identity().Renew(signer(ctx), trusted, request.GetCertificates())
	response := &treelinev1.RenewResponse{Sites: uint32(invited)}
	for _, proof := range due {
		response.Due = append(response.Due, []byte(proof))
	}
	return response, registry.Saved(s.Ledger, err)
}

func (s *Server) relearn(ctx context.Context, _ *treelinev1.RelearnRequest) (*treelinev1.RelearnResponse, error) {
	if err := s.Feed.Relearn(ctx); err != nil {
		return nil, unavailable(err)
	}
	return &treelinev1.RelearnResponse{Site: string(s.site())}, nil
}

func unknownSite(site dht.Site) error {
	return status.Errorf(codes.NotFound, "unknown site %q; \"treeline sites\" lists them", site)
}
