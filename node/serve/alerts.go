package serve

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query/admission"
)

// alerts manages rules. What a token may call of it passes admission.
type alerts struct {
	treelinev1.UnimplementedAlertsServer
	node      Node
	admission *Admission
}

func (a *alerts) survey(ctx context.Context) (cluster alert.Cluster, sender *string, err error) {
	err = inspect(ctx, a.node, func(s State) error {
		cluster = s.AlertCluster(a.node.Now())
		if site, live := s.AlertLine(a.node.Ledger()).Sender(a.node.Ledger()); live {
			sender = new(string(site))
		}
		return nil
	})
	return cluster, sender, err
}

func (a *alerts) Apply(ctx context.Context, request *treelinev1.ApplyAlertsRequest) (*treelinev1.ApplyAlertsResponse, error) {
	cluster, _, err := a.survey(ctx)
	if err != nil {
		return nil, err
	}
	applied, err := alert.Apply(a.node.Ledger(), cluster, request.GetRules())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return &treelinev1.ApplyAlertsResponse{Alerts: applied}, saved(a.node.Ledger(), nil)
}

func (a *alerts) Delete(_ context.Context, request *treelinev1.DeleteAlertRequest) (*treelinev1.DeleteAlertResponse, error) {
	book := a.node.Ledger()
	name, err := alert.Find(book, request.GetName())
	if err != nil {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return &treelinev1.DeleteAlertResponse{Name: name}, saved(book, book.Delete(ledger.Alert, name))
}

func (a *alerts) List(ctx context.Context, _ *treelinev1.ListAlertsRequest) (*treelinev1.ListAlertsResponse, error) {
	return admit(ctx, a.admission, admission.Interactive, func() (*treelinev1.ListAlertsResponse, error) {
		cluster, sender, err := a.survey(ctx)
		if err != nil {
			return nil, err
		}
		return &treelinev1.ListAlertsResponse{Alerts: alert.List(a.node.Ledger(), cluster), Sender: sender}, nil
	})
}

// Alerts lists the alerts, and what they are firing for.
func (l Local) Alerts(ctx context.Context, request *treelinev1.ListAlertsRequest) (*treelinev1.ListAlertsResponse, error) {
	response, err := (&alerts{node: l.node, admission: l.admission}).List(ctx, request)
	return response, secure.Explain(ctx, err)
}

// AlertCluster is what alerts can refer to.
func (s State) AlertCluster(now time.Time) alert.Cluster {
	return alert.Cluster{Specs: s.Specs, Roster: s.Roster, Rules: s.Rules, Now: aggregate.Tick(now.Unix())}
}

// AlertLine is the sites in line to send alerts. It goes by gossip alone, on which
// nodes come to agree; which hosts they find silent may differ for good.
func (s State) AlertLine(book *ledger.Ledger) alert.Line {
	down := dht.NewSet(slices.Collect(maps.Keys(s.Absent))...)
	return alert.LineOf(dht.View{Shape: s.Engine.View().Shape, Down: down, Declined: s.Declined}, book)
}

func (p *peer) Post(ctx context.Context, request *peerv1.PostRequest) (*peerv1.PostResponse, error) {
	if p.node == nil {
		return p.UnimplementedPeerServer.Post(ctx, request)
	}
	return &peerv1.PostResponse{}, alert.PostFor(ctx, p.node.Ledger(), request.GetReceiver(), request.GetBody())
}

// FollowUrgently calls take with each answer of a topic, in the most urgent class,
// until ctx is done or the topic fails. The answers are shared.
func (a *Answers) FollowUrgently(ctx context.Context, name aggregate.Topic, take func(*aggregate.Answer)) error {
	t, err := a.follow(ctx, name, admission.Critical)
	if err != nil {
		return err
	}
	defer a.leave(t)
	for last := (*edition)(nil); ; take(last.Answer) {
		if last, err = a.after(ctx, t, last); err != nil {
			return err
		}
	}
}
