package control

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/treeline-net/treeline/testnet"
)

// serve opens a channel to an empty cluster, for a user. Its number is above
// every port, and the process's own, so no real testnet can have it.
func serve(t *testing.T, user int) (port int) {
	port = 1<<16 + os.Getpid()
	server, err := Listen(port)
	if err != nil {
		t.Fatal(err)
	}
	server.user = user
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx, new(testnet.Cluster)) })
	t.Cleanup(func() {
		stop()
		serving.Wait()
	})
	return port
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestItsOwnUserIsServed(t *testing.T) {
	port := serve(t, os.Geteuid())
	if _, err := Send(t.Context(), port, Request{Action: Nodes}); err != nil {
		t.Error(err)
	}
	_, err := Send(t.Context(), port, Request{Action: "melt"})
	wantError(t, err, `cannot "melt"`)
	_, err = Send(t.Context(), port, Request{Action: Kill, Names: []string{strings.Repeat("a", maxRequest)}})
	wantError(t, err, "name zones instead")
	_, err = Listen(port)
	wantError(t, err, "another testnet began at port")
}

func TestAnotherUserIsNot(t *testing.T) {
	_, err := Send(t.Context(), serve(t, os.Geteuid()+1), Request{Action: Nodes})
	wantError(t, err, "hung up")
}
