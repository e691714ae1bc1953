// Package api is the Go client of a Treeline node, and the conversion of answers
// to and from the public protocol and its JSON. It owns the client's connection and
// its renewal. It touches only the node that it is given and the file of its
// credential, and imports nothing from the node's own packages.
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
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// DefaultAddress is where a node serves gRPC unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7400"

// A Client asks one node, which answers for the whole cluster. It is safe for
// concurrent use. Its errors read as one line, and status.Code still knows them.
type Client struct {
	address    string
	credential func() (credential, error)
	conn       atomic.Pointer[connection]

	replacing sync.Mutex // held to change conn or closed
	closed    bool
}

// Dial returns a client of the node at a host and port. It connects on first use.
// A cluster with a secret needs an option that gives a credential.
func Dial(address string, options ...Option) (*Client, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("bad node address %q; give a host and a port, like %s", address, DefaultAddress)
	}
	c := &Client{address: address, credential: func() (credential, error) { return credential{}, nil }}
	for _, option := range options {
		option(c)
	}
	with, err := c.credential()
	if err != nil {
		return nil, err
	}
	conn, err := connect(address, with)
	if err != nil {
		return nil, err
	}
	c.conn.Store(conn)
	return c, nil
}

// Close releases the connection.
func (c *Client) Close() error {
	c.replacing.Lock()
	defer c.replacing.Unlock()
	c.closed = true
	return c.conn.Load().Close()
}

// Query returns the latest answer for a metric and zone.
func (c *Client) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	return call[treelinev1.Answer](ctx, c, treelinev1.Treeline_Query_FullMethodName, request)
}

// Sites lists the roster as the node sees it.
func (c *Client) Sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	return call[treelinev1.SitesResponse](ctx, c, treelinev1.Treeline_Sites_FullMethodName, request)
}

// Tree shows who hosts each vertex of a metric's tree, and its grants.
func (c *Client) Tree(ctx context.Context, request *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error) {
	return call[treelinev1.TreeResponse](ctx, c, treelinev1.Treeline_Tree_FullMethodName, request)
}

// Status describes the node, or the node of any other site.
func (c *Client) Status(ctx context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	return call[treelinev1.StatusResponse](ctx, c, treelinev1.Treeline_Status_FullMethodName, request)
}

// Why gives the reasons for the state of a site or an area, or for all that is raised in a zone.
func (c *Client) Why(ctx context.Context, request *treelinev1.WhyRequest) (*treelinev1.WhyResponse, error) {
	return call[treelinev1.WhyResponse](ctx, c, treelinev1.Treeline_Why_FullMethodName, request)
}

// ShowPrivacy gives the cluster's mask, and says whether it keeps flows.
func (c *Client) ShowPrivacy(
	ctx context.Context, request *treelinev1.ShowPrivacyRequest,
) (*treelinev1.PrivacyResponse, error) {
	return call[treelinev1.PrivacyResponse](ctx, c, treelinev1.Privacy_Show_FullMethodName, request)
}

// SetMask sets or lifts the cluster's mask.
func (c *Client) SetMask(ctx context.Context, request *treelinev1.SetMaskRequest) (*treelinev1.PrivacyResponse, error) {
	return call[treelinev1.PrivacyResponse](ctx, c, treelinev1.Privacy_SetMask_FullMethodName, request)
}

// SetKeeping turns the keeping of flows on or off at every site.
func (c *Client) SetKeeping(
	ctx context.Context, request *treelinev1.SetKeepingRequest,
) (*treelinev1.PrivacyResponse, error) {
	return call[treelinev1.PrivacyResponse](ctx, c, treelinev1.Privacy_SetKeeping_FullMethodName, request)
}

// Watch yields the latest answer and then one for each tick. It ends with one
// error, which is the context's if that is done.
func (c *Client) Watch(ctx context.Context, request *treelinev1.QueryRequest) iter.Seq2[*treelinev1.Answer, error] {
	var last time.Time
	opened := false // a stream has been opened, and no answer has come since
	open := func(ctx context.Context, conn *connection) (grpc.ServerStreamingClient[treelinev1.Answer], error) {
		opened = true
		return treelinev1.NewTreelineClient(conn).Watch(ctx, request)
	}
	// A new stream begins with the latest answer, which the old one may have given.
	isRepeat := func(answer *treelinev1.Answer) bool {
		at := answer.GetTime().AsTime()
		repeat := opened && at.Equal(last)
		last = at
		opened = false
		return repeat
	}
	return follow(ctx, c, open, isRepeat)
}

// follow yields a stream's messages, but for those that repeat, and opens it again
// when the credential has been renewed.
func follow[Message any](
	ctx context.Context, c *Client,
	open func(context.Context, *connection) (grpc.ServerStreamingClient[Message], error),
	isRepeat func(*Message) bool,
) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		for {
			conn := c.conn.Load()
			stream, err := open(ctx, conn)
			connected := err == nil
			for err == nil {
				var m *Message
				m, err = stream.Recv()
				if err != nil || isRepeat(m) {
					continue
				}
				if !yield(m, nil) {
					return
				}
			}
			err = conn.mismatch(c.address, err)
			switch {
			case ctx.Err() != nil:
				yield(nil, ctx.Err())
			case c.renew(conn, err):
				continue
			case connected && status.Code(err) == codes.Unavailable:
				yield(nil, &callError{err, fmt.Sprintf("lost the node at %s; ask another, or start it again", c.address)})
			default:
				yield(nil, c.explain(err, connected))
			}
			return
		}
	}
}

// callWhenFree tries again for as long as the node has no room.
func callWhenFree[Response any](ctx context.Context, c *Client, method string, request any) (*Response, error) {
	const pause = 250 * time.Millisecond
	for {
		response, err := call[Response](ctx, c, method, request)
		if status.Code(err) != codes.ResourceExhausted {
			return response, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

func call[Response any](ctx context.Context, c *Client, method string, request any) (*Response, error) {
	for {
		var reached peer.Peer
		conn := c.conn.Load()
		response := new(Response)
		err := conn.Invoke(ctx, method, request, response, grpc.Peer(&reached))
		if err == nil {
			return response, nil
		}
		err = conn.mismatch(c.address, err)
		renewed := c.renew(conn, err)
		if !renewed {
			return nil, c.explain(err, reached.Addr != nil)
		}
	}
}

func (c *Client) explain(err error, connected bool) error {
	switch code := status.Code(err); {
	case code == codes.Canceled:
		return &callError{err, "interrupted"}
	case code != codes.Unauthenticated && !connected, code == codes.Unimplemented:
		const fix = `start one with "treeline node", or give a running node's --listen address`
		return &callError{err, fmt.Sprintf("no node answers at %s; %s", c.address, fix)}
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
