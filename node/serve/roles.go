package serve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/secret"
	v1 "github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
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
		return denied(`%s may not %s; make one that may with "treeline token create --role %v"`,
			caller, deed(c.role), c.role)
	case c.changes() && !caller.Signer.CanSign():
		return denied(`%s cannot sign a change; make a new one with "treeline token create --role %v"`, caller, c.role)
	}
	return nil
}

// allows judges a call with its request. The ledger sees to the zone of a change.
func (s *Server) allows(caller secure.Caller, c call, request proto.Message) error {
	if err := c.permits(caller); err != nil || caller.Zone == "" {
		return err
	}
	place, hasOne := s.placeOf(request)
	// The handler says what is wrong with a bad name.
	if zone, err := dht.ParseZone(place); hasOne && err == nil && !caller.Covers(string(zone)) {
		return denied("%s is limited to the zone %s, and this is about %s; name that zone, or a node in it",
			caller, caller.Zone, zone)
	}
	return nil
}

// placeOf gives the zone or site whose traffic a request reads or adds to. Definitions have none.
func (s *Server) placeOf(request proto.Message) (string, bool) {
	switch request := request.(type) {
	case *v1.ListIncidentsRequest:
		return "", false // its handler picks them one by one
	case zoneRequest:
		return request.GetZone(), true
	case *v1.StatusRequest:
		return cmp.Or(request.GetSite(), string(s.site())), true
	case *v1.RecordRequest, *v1.RecordEventsRequest, *v1.RelearnRequest:
		return string(s.site()), true
	case *v1.ListAlertsRequest:
		return string(dht.Root), true
	}
	return "", false
}

// needs words a call's role for the OpenAPI file.
func (c call) needs() string {
	if c.role == anyRole {
		return "Any token will do."
	}
	return fmt.Sprintf("A token needs the role %v.", c.role)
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
			if err := s.allows(secure.CallerOf(ctx), c, in); err != nil {
				return err
			}
			return inner.stream(s, ctx, class, in, send)
		}
		return c
	}
	c.unary = func(s *Server, ctx context.Context, class priority.Class, in proto.Message) (proto.Message, error) {
		caller := secure.CallerOf(ctx)
		if err := s.allows(caller, c, in); err != nil {
			return nil, s.noteRefusal(caller, c, err)
		}
		out, err := inner.unary(s, ctx, class, in)
		return out, s.noteRefusal(caller, c, err)
	}
	return c
}
