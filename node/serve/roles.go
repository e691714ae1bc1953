package serve

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/priority"
)

// The log takes a burst of refused changes, and then one at each interval.
const (
	refusalBurst = 20
	refusalEvery = 10 * time.Second
)

// signer is the credential in whose name a call changes the ledger. It is zero, which stands for
// the node's own, only if the node has no secret or the caller holds it: see call.permits.
func signer(ctx context.Context) secret.Credential { return secure.CallerOf(ctx).Signer }

// changes reports whether the call does more than answer.
func (c call) changes() bool { return c.role&^(reader|asker) != 0 }

// permit judges a caller by a method's row, before the request is read. Both protocols ask it.
func (s *Server) permit(caller secure.Caller, method string) error {
	i := slices.IndexFunc(calls, func(c call) bool { return c.method == method })
	switch {
	case i >= 0:
		return s.noteRefusal(caller, calls[i], calls[i].permits(caller))
	case slices.Contains(standardMethods, method):
		return nil
	}
	return status.Errorf(codes.Unimplemented, "unknown method %.100q", method)
}

func (c call) permits(caller secure.Caller) error {
	switch {
	case caller.Kind == "", caller.Kind == secret.Holder:
		return nil
	case caller.Site != "" && (c.changes() || !caller.Has(c.role)):
		return denied("%s is an invited site, which may not %s; use a token with the role %v", caller, deed(c.role), c.role)
	case c.role.Has(secret.Rotate) && !caller.Has(c.role):
		return denied("%s may not %s; give --secret-file", caller, deed(c.role))
	case !caller.Has(c.role):
		return denied(`%s may not %s; make one that may with "treeline token create --role %v"`, caller, deed(c.role), c.role)
	case c.changes() && !caller.Signer.CanSign():
		return denied(`%s cannot sign a change; make a new one with "treeline token create --role %v"`, caller, c.role)
	}
	return nil
}

// deed says what a role is for.
func deed(role secret.Roles) string {
	switch role {
	case reader:
		return "read"
	case asker:
		return "ask about kept flows, which are a log of subscribers"
	case recorder:
		return "record points or events"
	case admin:
		return "make changes"
	}
	return "replace the cluster's secret"
}

func denied(format string, args ...any) error {
	return status.Errorf(codes.PermissionDenied, format, args...)
}

// noteRefusal logs a change that its caller may not make, and returns the error as it is.
func (s *Server) noteRefusal(caller secure.Caller, c call, err error) error {
	if c.changes() && status.Code(err) == codes.PermissionDenied && s.refusals.Allow() {
		s.Log.Warn("refused a change", "call", c.method, "by", caller.Who(), "cause", status.Convert(err).Message())
	}
	return err
}

// guarded is the call as both protocols serve it.
func (s *Server) guarded(c call) call {
	inner := c.handler
	if inner.stream != nil {
		c.stream = func(
			s *Server, ctx context.Context, class priority.Class, in proto.Message, send func(proto.Message) error,
		) error {
			if err := c.permits(secure.CallerOf(ctx)); err != nil {
				return err
			}
			return inner.stream(s, ctx, class, in, send)
		}
		return c
	}
	c.unary = func(s *Server, ctx context.Context, class priority.Class, in proto.Message) (proto.Message, error) {
		caller := secure.CallerOf(ctx)
		if err := c.permits(caller); err != nil {
			return nil, err
		}
		out, err := inner.unary(s, ctx, class, in)
		return out, s.noteRefusal(caller, c, err)
	}
	return c
}
