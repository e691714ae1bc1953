package walk

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
)

// MaxResult is the most bytes that one host sends to another.
const MaxResult = 128 << 20

const (
	heartbeat = 250 * time.Millisecond
	pieceSize = 32 << 10
)

// NodeOf is a live node as it stands. Hosts that its trees have found silent are the last that it calls.
func NodeOf(known *overlay.Snapshot, pool *peers.Pool) Node {
	view := dht.View{Shape: known.View.Shape, Declined: known.View.Declined.Union(known.View.Down)}
	return Node{Site: known.Site, View: view, Call: over(pool)}
}

func over(pool *peers.Pool) Caller {
	return func(
		ctx context.Context, host dht.Site, request *peerv1.WalkRequest, receive func(*peerv1.WalkResponse),
	) error {
		if request.GetScan() != nil {
			ctx = pool.Guard().Lend(ctx, dht.Vertex(request.GetVertex()), Purpose(request))
		}
		stream, err := peerv1.NewPeerClient(pool.To(host)).Walk(ctx, request)
		for err == nil {
			var response *peerv1.WalkResponse
			response, err = stream.Recv()
			if err == nil {
				receive(response)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
}

// Purpose names the question of a scan, which is the same in all its rounds and at every level.
func Purpose(request *peerv1.WalkRequest) string {
	question, _ := proto.MarshalOptions{Deterministic: true}.Marshal(request.GetScan().GetQuestion()) // it is valid text
	return fmt.Sprintf("%x", sha256.Sum256(question))
}

// Serve is Run for another node's call.
func Serve[R any](
	ctx context.Context, node Node, task Task[R], request *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error,
) error {
	v, sites := dht.Vertex(request.GetVertex()), dht.Set(api.Strings[dht.Site](request.GetSites()))
	if !sites.Valid() || !sites.Has(node.Site) || !node.View.Sites(v).Has(node.Site) {
		return status.Errorf(codes.FailedPrecondition, "%s cannot host %.200q", node.Site, v)
	}
	outcome := Run(ctx, node, task, v, sites, func(done float64) {
		_ = send(&peerv1.WalkResponse{Done: float32(done)}) // if it fails, ctx is done
	})
	result := &peerv1.WalkResult{Missing: map[string]string{}, Rerouted: outcome.Rerouted}
	for site, reason := range outcome.Missing {
		result.Missing[string(site)] = reason
	}
	if err := task.Encode(outcome.Result, result); err != nil {
		return err
	}
	encoded, err := proto.Marshal(result)
	if err != nil {
		return err
	}
	for piece := range slices.Chunk(encoded, pieceSize) {
		if err := send(&peerv1.WalkResponse{Done: float32(len(sites)), Result: piece}); err != nil {
			return err
		}
	}
	return nil
}

// An assembly puts a result together from its pieces.
type assembly struct {
	encoded  []byte
	tooLarge bool
}

func (a *assembly) add(piece []byte) {
	a.tooLarge = a.tooLarge || len(a.encoded)+len(piece) > MaxResult
	if !a.tooLarge {
		a.encoded = append(a.encoded, piece...)
	}
}

func (a *assembly) result() (*peerv1.WalkResult, error) {
	if a.tooLarge {
		return nil, errors.New("the result is too large")
	}
	result := &peerv1.WalkResult{}
	return result, proto.Unmarshal(a.encoded, result)
}
