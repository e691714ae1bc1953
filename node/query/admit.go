package query

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/admission"
)

// leastRetry is the least delay that a refusal asks for. It asks for up to twice
// that, at random, so that the refused do not all return together.
var leastRetry = [priority.Classes]time.Duration{100 * time.Millisecond, 500 * time.Millisecond, time.Second}

// Admission decides which of a node's calls are served and which refused, and counts them.
type Admission struct {
	gate   *admission.Gate
	counts [priority.Classes]struct{ served, forwarded, refused atomic.Uint64 }

	breakdowns, questions, historyReads, inquiries inFlight
}

// NewAdmission returns one that shares the gate's workers.
func NewAdmission(gate *admission.Gate) *Admission { return &Admission{gate: gate} }

// A noRoom error says which of the node's limits a call has met.
type noRoom string

func (e noRoom) Error() string { return string(e) }

func isNoRoom(err error) bool {
	_, full := errors.AsType[noRoom](err)
	return full
}

// within is the part of a limit that a class may fill. Each leaves an eighth to
// the class above it.
func within(limit int, class priority.Class) int { return limit - int(class)*limit/8 }

// Queues describes each class, the most urgent first.
func (a *Admission) Queues() (queues []*treelinev1.Queue) {
	config := a.gate.Config()
	for class := range priority.Classes {
		counts := &a.counts[class]
		queues = append(queues, &treelinev1.Queue{
			Class: class.String(), Weight: uint32(config.Weights[class]),
			Limit: uint32(config.Queues[class]), Waiting: uint32(a.gate.Waiting(class)),
			Served: counts.served.Load(), Forwarded: counts.forwarded.Load(), Refused: counts.refused.Load(),
		})
	}
	return queues
}

// Admit runs f on a worker of the class, or refuses the call.
func (a *Admission) Admit(ctx context.Context, class priority.Class, f func() error) error {
	return a.refusal(class, a.work(ctx, class, f))
}

// work runs f on one of the node's workers. If it fails with noRoom, the caller
// must forward or refuse the query.
func (a *Admission) work(ctx context.Context, class priority.Class, f func() error) error {
	err := a.gate.Enter(ctx, class)
	if errors.Is(err, admission.ErrBusy) {
		return noRoom("this node's " + class.String() + " queue is too long")
	}
	if err != nil {
		return status.FromContextError(err).Err()
	}
	defer a.gate.Leave(class)
	err = f()
	if !isNoRoom(err) {
		a.counts[class].served.Add(1)
	}
	return err
}

// refusal turns noRoom into what the client is told. Other errors pass through.
func (a *Admission) refusal(class priority.Class, err error) error {
	if !isNoRoom(err) {
		return err
	}
	a.counts[class].refused.Add(1)
	delay := (leastRetry[class] + rand.N(leastRetry[class])).Truncate(10 * time.Millisecond)
	return retryAfter(delay, status.Newf(codes.ResourceExhausted, "%v; try again in %v, or ask another node", err, delay))
}

// retryAfter gives a failure the delay in a form that programs can read.
func retryAfter(delay time.Duration, failure *status.Status) error {
	detailed, err := failure.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
	if err != nil {
		return err
	}
	return detailed.Err()
}
