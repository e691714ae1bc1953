package serve

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query/admission"
)

// surveyInterval is how often the metrics' classes and the live peers are noted,
// so that a query which is turned away never costs the engine anything.
const surveyInterval = time.Second

// leastRetry is the least delay that a refusal asks for. It asks for up to twice
// that, at random, so that the refused do not all return together.
var leastRetry = [admission.Classes]time.Duration{100 * time.Millisecond, 500 * time.Millisecond, time.Second}

// Admission decides which of a node's queries are served, forwarded or refused.
type Admission struct {
	node   Node
	config admission.Config
	gate   *admission.Gate
	relay  relay
	peers  *peers.Pool
	counts [admission.Classes]struct{ served, forwarded, refused atomic.Uint64 }

	reads, lookups, inquiries underWay

	classes atomic.Pointer[map[string]admission.Class] // of the metrics that name one
}

// A noRoom error says which of the node's limits a query has met.
type noRoom string

func (e noRoom) Error() string { return string(e) }

// NewAdmission checks the config. The zero config is the default one.
func NewAdmission(node Node, pool *peers.Pool, config admission.Config) (*Admission, error) {
	if config == (admission.Config{}) {
		config = admission.DefaultConfig()
	}
	gate, err := admission.NewGate(config)
	if err != nil {
		return nil, err
	}
	return &Admission{node: node, config: config, gate: gate, peers: pool}, nil
}

// Run follows the node's metrics and peers until ctx is done.
func (a *Admission) Run(ctx context.Context) error {
	for {
		var targets []target
		if err := a.node.Inspect(ctx, func(s State) {
			a.noteClasses(s)
			targets = s.forwardTargets()
		}); err != nil {
			return err
		}
		a.relay.aim(targets)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(surveyInterval):
		}
	}
}

func (a *Admission) noteClasses(s State) {
	classes := map[string]admission.Class{}
	for _, spec := range s.Specs {
		if class, err := admission.ParseClass(s.ClassOf(spec.Name)); err == nil {
			classes[spec.Name] = class
		}
	}
	a.classes.Store(&classes)
}

// queues describes each class, the most urgent first.
func (a *Admission) queues() (queues []*treelinev1.Queue) {
	for class := range admission.Classes {
		counts := &a.counts[class]
		queues = append(queues, &treelinev1.Queue{
			Class: class.String(), Weight: uint32(a.config.Weights[class]),
			Limit: uint32(a.config.Queues[class]), Waiting: uint32(a.gate.Waiting(class)),
			Served: counts.served.Load(), Forwarded: counts.forwarded.Load(), Refused: counts.refused.Load(),
		})
	}
	return queues
}

// classOf gives the class that a query claims, or else its metric's.
func (a *Admission) classOf(ctx context.Context, claim, metric string) (admission.Class, error) {
	if claim == "" {
		if a.classes.Load() == nil { // the query came before Run's first survey
			if err := a.node.Inspect(ctx, a.noteClasses); err != nil {
				return 0, unavailable(err)
			}
		}
		class, named := (*a.classes.Load())[metric]
		if !named {
			class = admission.Interactive
		}
		return max(class, capOf(ctx)), nil
	}
	class, err := admission.ParseClass(claim)
	if err != nil {
		return 0, status.Error(codes.InvalidArgument, err.Error())
	}
	if limit := capOf(ctx); class < limit {
		return 0, status.Errorf(codes.PermissionDenied, "this token may claim at most the class %v, not %v; claim less, or use another token", limit, class)
	}
	return class, nil
}

// capOf is the most urgent class that the caller may have.
func capOf(ctx context.Context) admission.Class {
	name := secure.CallerOf(ctx).MaxClass
	if name == "" {
		return admission.Critical
	}
	class, err := admission.ParseClass(name)
	if err != nil {
		return admission.Bulk
	}
	return class
}

// work runs f on one of the node's workers. If it fails with noRoom, the caller
// must forward or refuse the query.
func (a *Admission) work(ctx context.Context, class admission.Class, f func() error) error {
	if err := a.gate.Enter(ctx, class); errors.Is(err, admission.ErrBusy) {
		return noRoom("this node's " + class.String() + " queue is too long")
	} else if err != nil {
		return status.FromContextError(err).Err()
	}
	defer a.gate.Leave(class)
	err := f()
	if _, full := errors.AsType[noRoom](err); !full {
		a.counts[class].served.Add(1)
	}
	return err
}

// refusal turns noRoom into what the client is told. Other errors pass through.
func (a *Admission) refusal(class admission.Class, err error) error {
	cause, full := errors.AsType[noRoom](err)
	if !full {
		return err
	}
	a.counts[class].refused.Add(1)
	delay := (leastRetry[class] + rand.N(leastRetry[class])).Truncate(10 * time.Millisecond)
	refusal, err := status.New(codes.ResourceExhausted, fmt.Sprintf("%s; try again in %v, or ask another node", cause, delay)).
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
	if err != nil {
		return err
	}
	return refusal.Err()
}

// TakeTurns makes a server's connections take turns. It needs the server's one tap
// handle, so whatever else holds that must call admission.TakeTurn itself.
func TakeTurns() grpc.ServerOption {
	return grpc.InTapHandle(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
		admission.TakeTurn()
		return ctx, nil
	})
}

// admit serves a call that only this node can answer, so it is never forwarded.
func admit[Response any](ctx context.Context, a *Admission, class admission.Class, call func() (Response, error)) (response Response, err error) {
	class = max(class, capOf(ctx))
	err = a.work(ctx, class, func() (err error) {
		response, err = call()
		return err
	})
	return response, a.refusal(class, err)
}
