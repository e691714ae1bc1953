package serve

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/priority"
)

// permits says why the caller's token lacks the role that a call needs, or returns nil.
func (a access) permits(ctx context.Context) error {
	caller := secure.CallerOf(ctx)
	if a != needsAsker || caller.Has(secret.Ask) {
		return nil
	}
	return status.Errorf(codes.PermissionDenied, "token %s may not ask about kept flows, which are a log of subscribers; "+
		`make one that may with "treeline token create --ask"`, caller.ID)
}

// guarded is the call as both protocols serve it: with the caller's roles checked first.
func (c call) guarded() call {
	inner := c.handler
	if inner.stream != nil {
		c.stream = func(
			s *Server, ctx context.Context, class priority.Class, in proto.Message, send func(proto.Message) error,
		) error {
			if err := c.access.permits(ctx); err != nil {
				return err
			}
			return inner.stream(s, ctx, class, in, send)
		}
		return c
	}
	c.unary = func(s *Server, ctx context.Context, class priority.Class, in proto.Message) (proto.Message, error) {
		if err := c.access.permits(ctx); err != nil {
			return nil, err
		}
		return inner.unary(s, ctx, class, in)
	}
	return c
}
