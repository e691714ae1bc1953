package serve

import (
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/rules/ruleset"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// ruleFiles manages files of rules. What a token may call of it passes admission.
type ruleFiles struct {
	treelinev1.UnimplementedRulesServer
	node      Node
	answers   *Answers
	admission *Admission
}

func (r *ruleFiles) Apply(ctx context.Context, request *treelinev1.ApplyRulesRequest) (*treelinev1.ApplyRulesResponse, error) {
	applied, err := r.node.Rules().Apply(request.GetFiles())
	if err != nil {
		return nil, err
	}
	return &treelinev1.ApplyRulesResponse{Files: applied}, takeEffect(ctx, r.node)
}

func (r *ruleFiles) Delete(ctx context.Context, request *treelinev1.DeleteRulesRequest) (*treelinev1.DeleteResponse, error) {
	name, restored, err := r.node.Rules().Delete(request.GetName())
	if err != nil {
		return nil, err
	}
	return &treelinev1.DeleteResponse{Name: name, Restored: restored}, takeEffect(ctx, r.node)
}

func (r *ruleFiles) List(ctx context.Context, _ *treelinev1.ListRulesRequest) (*treelinev1.ListRulesResponse, error) {
	return admit(ctx, r.admission, admission.Interactive, func() (*treelinev1.ListRulesResponse, error) {
		set, list := r.node.Rules().Current(), &treelinev1.ListRulesResponse{}
		err := inspect(ctx, r.node, func(s State) error {
			list.Site = string(s.Site)
			for _, f := range set.Files {
				list.Files = append(list.Files, s.describeRules(f))
			}
			return nil
		})
		for _, name := range slices.Sorted(maps.Keys(set.Unusable)) {
			list.Files = append(list.Files, &treelinev1.InstalledRules{File: &treelinev1.RuleFile{Name: name}, Problem: new(set.Unusable[name])})
		}
		return list, err
	})
}

// Rules lists the files of rules.
func (l Local) Rules(ctx context.Context, request *treelinev1.ListRulesRequest) (*treelinev1.ListRulesResponse, error) {
	response, err := l.ruleFiles().List(ctx, request)
	return response, secure.Explain(ctx, err)
}

func (l Local) ruleFiles() *ruleFiles {
	return &ruleFiles{node: l.node, answers: l.answers, admission: l.admission}
}

func (s State) describeRules(f *ruleset.File) *treelinev1.InstalledRules {
	here := s.RuleStatus[f.Hash]
	c := here.Counters
	if host, ok := s.Engine.EventHost(f.Name).(*placement.Host); ok {
		c.Add(host.Counters())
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
	return described
}

func (r *ruleFiles) Record(_ context.Context, request *treelinev1.RecordEventsRequest) (*treelinev1.RecordEventsResponse, error) {
	switch site, err := r.node.RecordEvents(request.GetEvents()); {
	case errors.Is(err, siterules.ErrFull):
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	case err != nil:
		return nil, status.Error(codes.InvalidArgument, err.Error())
	default:
		return &treelinev1.RecordEventsResponse{Site: string(site), Events: uint64(len(request.GetEvents()))}, nil
	}
}
