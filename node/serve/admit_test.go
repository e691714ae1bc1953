package serve

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query"
)

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	s := status.Convert(err)
	if s.Code() != codes.ResourceExhausted || len(s.Details()) != 1 {
		t.Fatalf("got %v, want a refusal", err)
	}
	delay := s.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
	if delay <= 0 || !strings.Contains(s.Message(), fmt.Sprintf("%s; try again in %v,", cause, delay)) {
		t.Errorf("got %q with a delay of %v, want %q", s.Message(), delay, cause)
	}
}

func watchOnce(ctx context.Context, client treelinev1.TreelineClient, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	stream, err := client.Watch(ctx, request)
	if err != nil {
		return nil, err
	}
	return stream.Recv()
}

func TestClassIsTheClaimOrTheMetricsUnderTheTokensCap(t *testing.T) {
	s := startStands(t, "a")[0]
	s.publish(t, "traffic", "rtt")
	for _, c := range []struct{ limit, metric, claim, want string }{
		{"critical", "traffic", "", "critical"},
		{"critical", "rtt", "", "interactive"},
		{"critical", "rtt", " Critical", "critical"},
		{"critical", "traffic", "bulk", "bulk"},
		{"critical", "traffic", "urgent", `InvalidArgument desc = unknown class "urgent"`},
		{"interactive", "traffic", "", "interactive"},
		{"interactive", "traffic", "critical", "PermissionDenied desc = this token may claim at most the class interactive"},
		{"bulk", "rtt", "", "bulk"},
	} {
		ctx, conn := s.connect(t, c.limit)
		before := s.queues()
		_, err := treelinev1.NewTreelineClient(conn).Query(ctx, &treelinev1.QueryRequest{Metric: c.metric, Class: c.claim})
		got := fmt.Sprint(err)
		for class, queue := range s.queues() {
			if queue.GetServed() > before[class].GetServed() {
				got = queue.GetClass()
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestFullClassIsRefusedAndOthersAreNot(t *testing.T) {
	s := startStands(t, "a")[0]
	s.publish(t, "traffic")
	ctx, conn := s.connect(t, "critical")
	client, bulk := treelinev1.NewTreelineClient(conn), &treelinev1.QueryRequest{Metric: "traffic", Class: "bulk"}

	release := s.fill(t, priority.Bulk)
	_, err := client.Query(ctx, bulk)
	wantRefusal(t, err, "bulk queue is too long")
	_, err = watchOnce(ctx, client, bulk)
	wantRefusal(t, err, "bulk queue is too long")
	_, err = client.Tree(ctx, &treelinev1.TreeRequest{Metric: "traffic"})
	wantRefusal(t, err, "bulk queue is too long")
	s.fill(t, priority.Interactive)
	_, err = client.Sites(ctx, &treelinev1.SitesRequest{})
	wantRefusal(t, err, "interactive queue is too long")
	if _, err := client.Query(ctx, &treelinev1.QueryRequest{Metric: "traffic"}); err != nil {
		t.Errorf("a critical query: %v", err)
	}

	s.fill(t, priority.Critical)
	if _, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}); err != nil {
		t.Errorf("health: %v", err)
	}
	described, err := client.Status(ctx, &treelinev1.StatusRequest{})
	if queues := described.GetQueues(); err != nil || queues[priority.Bulk].GetRefused() != 3 || queues[priority.Critical].GetServed() != 1 {
		t.Errorf("%v, %v", queues, err)
	}
	release()
	if _, err := client.Query(ctx, bulk); err != nil {
		t.Errorf("once there is room: %v", err)
	}
}

func TestQueryIsForwardedOnceWithItsClass(t *testing.T) {
	stands := startStands(t, "a", "b")
	a, b := stands[0], stands[1]
	b.publish(t, "traffic")
	ctx, conn := a.connect(t, "bulk")
	client, request := treelinev1.NewTreelineClient(conn), &treelinev1.QueryRequest{Metric: "traffic"}

	a.fill(t, priority.Bulk)
	const queries = 2 * query.MaxForwards
	for range queries {
		if answer, err := client.Query(ctx, request); err != nil || answer.GetHost() != "b" {
			t.Fatalf("%v, %v", answer, err)
		}
	}
	b.fill(t, priority.Bulk)
	_, err := client.Query(ctx, request)
	wantRefusal(t, err, "bulk queue is too long")

	// Had b sent the last one back, a would have refused it twice.
	atA, atB := a.queues()[priority.Bulk], b.queues()[priority.Bulk]
	if atA.GetForwarded() != queries || atA.GetRefused() != 1 || atB.GetServed() != queries || atB.GetRefused() != 1 || a.dials.Load() != 1 {
		t.Errorf("a has %v after %d dials, and b has %v", atA, a.dials.Load(), atB)
	}
}

func TestWaitingForAFirstAnswerHoldsNoWorker(t *testing.T) {
	s := startStands(t, "a")[0]
	ctx, conn := s.connect(t, "critical")
	ended := make(chan error)
	const queries = 10 // more than there are workers and places
	for i := range queries {
		go func() {
			_, err := treelinev1.NewTreelineClient(conn).Query(ctx, &treelinev1.QueryRequest{Metric: "rtt"})
			ended <- err
		}()
		await(t, func() bool { return s.queues()[priority.Interactive].GetServed() > uint64(i) })
	}
	s.publish(t, "rtt")
	for range queries {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}
