//go:build unix

package main

import (
	"context"
	"sync"
	"syscall"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestCallsToAFrozenPeerLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	c := &securedCluster{t: t, folder: t.TempDir()}
	a, b := c.node("a", ""), c.node("b", "")
	c.awaitOutput("query traffic --json --node "+a.listen, `"expected":2`)
	client := c.dial(a)
	if err := b.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = b.Process.Signal(syscall.SIGCONT) }()

	// about gives the calls that concern one site.
	about := func(ctx context.Context, site string) map[string]func() error {
		failure := func(_ any, err error) error { return err }
		query := &treelinev1.QueryRequest{Metric: "traffic", Zone: site, Class: "interactive"}
		exact := &treelinev1.QueryRequest{Metric: "traffic", Zone: site, Exact: true}
		past := &treelinev1.HistoryRequest{Metric: "traffic", Zone: site, Since: "1m"}
		return map[string]func() error{
			"query":   func() error { return failure(client.Query(ctx, query)) },
			"exact":   func() error { return failure(client.Query(ctx, exact)) },
			"history": func() error { return failure(client.History(ctx, past)) },
			"status":  func() error { return failure(client.Status(ctx, &treelinev1.StatusRequest{Site: site})) },
			"sites":   func() error { return failure(client.Sites(ctx, &treelinev1.SitesRequest{Zone: site})) },
			"tree":    func() error { return failure(client.Tree(ctx, &treelinev1.TreeRequest{Metric: "traffic", Zone: site})) },
		}
	}
	const each = 40
	ctx, cancel := context.WithCancel(t.Context())
	var held sync.WaitGroup
	defer held.Wait()
	defer cancel()
	stuck := about(ctx, "b")
	for _, call := range stuck {
		for range each {
			held.Go(func() { _ = call() })
		}
	}
	for taken := 0; taken < each*len(stuck); {
		described, err := client.Status(ctx, &treelinev1.StatusRequest{})
		if err != nil {
			t.Fatal(err)
		}
		taken = 0
		for _, q := range described.GetQueues() {
			taken += int(q.GetServed() + q.GetRefused())
			if q.GetClass() == "interactive" && q.GetRefused() > 0 {
				t.Fatalf("calls have waited in vain for a worker: %v", q)
			}
		}
	}
	var asked sync.WaitGroup
	for name, call := range about(ctx, "a") {
		asked.Go(func() {
			if err := call(); err != nil {
				t.Errorf("%s of the healthy site: %v", name, err)
			}
		})
	}
	asked.Wait()
}
