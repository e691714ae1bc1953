package serve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/site/siterules"
)

func (s *Server) applyRules(
	ctx context.Context, request *treelinev1.ApplyRulesRequest,
) (*treelinev1.ApplyRulesResponse, error) {
	applied, err := s.Rules.Apply(signer(ctx), request.GetFiles())
	if err != nil {
		return nil, err
	}
	return &treelinev1.ApplyRulesResponse{Files: applied}, s.takeEffect(ctx)
}

func (s *Server) deleteRules(
	ctx context.Context, request *treelinev1.DeleteRulesRequest,
) (*treelinev1.DeleteResponse, error) {
	name, restored, err := s.Rules.Delete(signer(ctx), request.GetName())
	if err != nil {
		return nil, err
	}
	return &treelinev1.DeleteResponse{Name: name, Restored: restored}, s.takeEffect(ctx)
}

func (s *Server) listRules(ctx context.Context, _ *treelinev1.ListRulesRequest) (*treelinev1.ListRulesResponse, error) {
	set, list := s.Rules.Current(), &treelinev1.ListRulesResponse{Site: string(s.site())}
	for _, f := range set.Files {
		described, err := s.describeRules(ctx, f)
		if err != nil {
			return nil, err
		}
		list.Files = append(list.Files, described)
	}
	for _, name := range slices.Sorted(maps.Keys(set.Unusable)) {
		unusable := &treelinev1.InstalledRules{File: &treelinev1.RuleFile{Name: name}, Problem: new(set.Unusable[name])}
		list.Files = append(list.Files, unusable)
	}
	return list, nil
}

// describeRules adds up the work of the site, and of the vertices that this node computes.
func (s *Server) describeRules(ctx context.Context, f *catalog.File) (*treelinev1.InstalledRules, error) {
	here := s.Feed.Status().Rules[f.Hash]
	c := here.Counters
	err := s.Overlay.InspectRules(ctx, f.Name, func(host overlay.RuleHost) { c.Add(host.(*placement.Host).Counters()) })
	if err != nil {
		return nil, unavailable(err)
	}
	described := &treelinev1.InstalledRules{
		File:    &treelinev1.RuleFile{Name: f.Name, Source: f.Source, Placement: f.Policy.Name()},
		BuiltIn: f.BuiltIn, Contexts: here.Contexts,
		Counters: &treelinev1.RuleCounters{
			Events: c.Events, Derived: c.Derived, Withheld: c.Withheld,
			Unheld: c.Unheld, CutShort: c.CutShort, Dropped: c.Dropped + c.Late, Unswitched: c.Unswitched,
			Held: uint64(c.Held), Waiting: uint64(c.Waiting), Partitions: uint64(c.Partitions),
		},
	}
	for _, t := range f.Shown() {
		described.Derives = append(described.Derives, t.Name)
	}
	return described, nil
}

func (s *Server) recordEvents(
	_ context.Context, request *treelinev1.RecordEventsRequest,
) (*treelinev1.RecordEventsResponse, error) {
	err := s.Feed.Inbox.AddEvents(s.Rules.Current(), request.GetEvents())
	switch {
	case errors.Is(err, siterules.ErrFull):
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	case err != nil:
		return nil, invalid(err)
	}
	return &treelinev1.RecordEventsResponse{Site: string(s.site()), Events: uint64(len(request.GetEvents()))}, nil
}
