package relay

import (
	"context"
	"net"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/link"
)

// An uplink is the one connection of a node that dials out.
type uplink struct {
	*grpc.ClientConn
	client peerv1.RelayClient
	router *Router
}

// Dial makes the router a gossip.Uplink. It goes through the proxy that HTTPS_PROXY names, if any.
func (r *Router) Dial(address string) (gossip.Relay, error) {
	options := append(link.DialOptions(), r.config.Guard.DialOption("", nil))
	if r.config.Network != nil {
		options = append(options, grpc.WithContextDialer(r.config.Network.Dial))
	}
	conn, err := grpc.NewClient("passthrough:///"+address, options...)
	if err != nil {
		return nil, err
	}
	return &uplink{conn, peerv1.NewRelayClient(conn), r}, nil
}

func (u *uplink) Gossip(ctx context.Context) (net.Conn, error) {
	return open(ctx, u.client.Gossip, u.router.config.Site, "")
}

func (u *uplink) Carry(ctx context.Context) error {
	u.router.uplink.Store(u)
	defer u.router.uplink.Store(nil)
	group, ctx := errgroup.WithContext(ctx)
	for range maxSpares {
		group.Go(func() error {
			for {
				if err := u.await(ctx); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// await opens a spare tunnel, and returns once a caller has been joined to it.
func (u *uplink) await(ctx context.Context) error {
	ctx, end := context.WithCancel(link.Naming(ctx, u.router.config.Site, ""))
	stream, err := u.client.Await(ctx)
	if err == nil {
		_, err = stream.Recv() // an empty one tells of the caller
	}
	var conn net.Conn
	if err == nil {
		conn, err = u.router.inbox.dial(ctx)
	}
	if err != nil {
		end()
		return err
	}
	go serve(stream, conn, end)
	return nil
}
