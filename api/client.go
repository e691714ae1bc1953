// Package api is the Go client of a Treeline node, and the conversion of answers
// to and from the public protocol and its JSON.
//
// The protocols are defined under proto. Their generated code is in treelinev1,
// for clients, and peerv1, for nodes; "go generate ./api" writes it again.
package api

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate

import (
	"context"
	"fmt"
	"iter"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// DefaultAddress is where a node serves gRPC unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7400"

// maxResponse is above the tree of the largest roster.
const maxResponse = 64 << 20

// A Client asks one node, which answers for the whole cluster. It is safe for
// concurrent use. Its errors read as one line, and status.Code still knows them.
type Client struct {
	address string
	conn    *grpc.ClientConn
	service treelinev1.TreelineClient
	admin   treelinev1.AdminClient
}

// Dial returns a client of the node at a host and port. It connects on first use.
func Dial(address string) (*Client, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("bad node address %q; give a host and a port, like %s", address, DefaultAddress)
	}
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)))
	if err != nil {
		return nil, fmt.Errorf("bad node address %q: %w", address, err)
	}
	return &Client{address, conn, treelinev1.NewTreelineClient(conn), treelinev1.NewAdminClient(conn)}, nil
}

// Close releases the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Query returns the latest answer for a metric and zone.
func (c *Client) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	return call(ctx, c, c.service.Query, request)
}

// Sites lists the roster as the node sees it.
func (c *Client) Sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	return call(ctx, c, c.service.Sites, request)
}

// Tree shows who hosts each vertex of a metric's tree, and its grants.
func (c *Client) Tree(ctx context.Context, request *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error) {
	return call(ctx, c, c.service.Tree, request)
}

// Status describes the node, or the node of any other site.
func (c *Client) Status(ctx context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	return call(ctx, c, c.service.Status, request)
}

// Retire takes a site that is not running off the roster, or lets its name be used again.
func (c *Client) Retire(ctx context.Context, request *treelinev1.RetireRequest) (*treelinev1.RetireResponse, error) {
	return call(ctx, c, c.admin.Retire, request)
}

// Relearn makes the node forget its congestion baselines.
func (c *Client) Relearn(ctx context.Context, request *treelinev1.RelearnRequest) (*treelinev1.RelearnResponse, error) {
	return call(ctx, c, c.admin.Relearn, request)
}

// Revoke makes every node refuse one token.
func (c *Client) Revoke(ctx context.Context, request *treelinev1.RevokeRequest) (*treelinev1.RevokeResponse, error) {
	return call(ctx, c, c.admin.Revoke, request)
}

// Watch yields the latest answer and then one for each tick. It ends with one
// error, which is the context's if that is done.
func (c *Client) Watch(ctx context.Context, request *treelinev1.QueryRequest) iter.Seq2[*treelinev1.Answer, error] {
	return func(yield func(*treelinev1.Answer, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.service.Watch(ctx, request)
		connected := err == nil
		for err == nil {
			var answer *treelinev1.Answer
			if answer, err = stream.Recv(); err == nil && !yield(answer, nil) {
				return
			}
		}
		switch {
		case ctx.Err() != nil:
			yield(nil, ctx.Err())
		case connected && status.Code(err) == codes.Unavailable:
			yield(nil, &callError{err, fmt.Sprintf("lost the node at %s; ask another, or start it again", c.address)})
		default:
			yield(nil, c.explain(err, connected))
		}
	}
}

func call[Request, Response any](
	ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	var reached peer.Peer
	response, err := method(ctx, request, grpc.Peer(&reached))
	if err != nil {
		err = c.explain(err, reached.Addr != nil)
	}
	return response, err
}

func (c *Client) explain(err error, connected bool) error {
	switch code := status.Code(err); {
	case code == codes.Canceled:
		return &callError{err, "interrupted"}
	case !connected || code == codes.Unimplemented:
		return &callError{err, fmt.Sprintf("no node answers at %s; start one with \"treeline node\", or give a running node's --listen address", c.address)}
	case code == codes.DeadlineExceeded:
		return &callError{err, fmt.Sprintf("the node at %s did not answer in time; try again, or ask another", c.address)}
	}
	return &callError{err, status.Convert(err).Message()}
}

type callError struct {
	cause error
	text  string
}

func (e *callError) Error() string { return e.text }
func (e *callError) Unwrap() error { return e.cause }
