package serve

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/treeline-net/treeline/node/query/admission"
)

func TestACallAsTheNodeStopsLeavesNoConnection(t *testing.T) {
	s := startStands(t, "a")[0]
	a, err := NewAdmission(s, admission.Config{})
	check(t, err)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	check(t, a.Run(stopped))

	var used *peerConn
	check(t, a.peers.callSite(stopped, peerTimeout, "a", func(_ context.Context, conn grpc.ClientConnInterface) error {
		used = conn.(*peerConn)
		return nil
	}))
	if state := used.GetState(); state != connectivity.Shutdown {
		t.Errorf("the connection is %v", state)
	}
}
