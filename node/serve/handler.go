package serve

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/priority"
)

// A handler is a method of Server with its types erased. The functions below make
// one, each for one way to pass admission.
type handler struct {
	request, response proto.Message // nil pointers, for their types
	// Just one of these is set.
	unary  func(*Server, context.Context, priority.Class, proto.Message) (proto.Message, error)
	stream func(*Server, context.Context, priority.Class, proto.Message, func(proto.Message) error) error
}

func (h handler) newRequest() proto.Message { return h.request.ProtoReflect().Type().New().Interface() }

// selfAdmitted is for a method that is given its class, and passes admission in its own way.
func selfAdmitted[In, Out proto.Message](f func(*Server, context.Context, priority.Class, In) (Out, error)) handler {
	h := handler{request: *new(In), response: *new(Out)}
	h.unary = func(s *Server, ctx context.Context, class priority.Class, in proto.Message) (proto.Message, error) {
		return f(s, ctx, max(class, capOf(ctx)), in.(In))
	}
	return h
}

// streaming is selfAdmitted for a method that sends many responses.
func streaming[In, Out proto.Message](
	f func(*Server, context.Context, priority.Class, In, func(Out) error) error,
) handler {
	h := handler{request: *new(In), response: *new(Out)}
	h.stream = func(
		s *Server, ctx context.Context, class priority.Class, in proto.Message, send func(proto.Message) error,
	) error {
		return f(s, ctx, max(class, capOf(ctx)), in.(In), func(out Out) error { return send(out) })
	}
	return h
}

// atOnce is for a method that waits for no worker.
func atOnce[In, Out proto.Message](f func(*Server, context.Context, In) (Out, error)) handler {
	return selfAdmitted(func(s *Server, ctx context.Context, _ priority.Class, in In) (Out, error) {
		return f(s, ctx, in)
	})
}

// onWorker is for a method that holds a worker until it returns.
func onWorker[In, Out proto.Message](f func(*Server, context.Context, In) (Out, error)) handler {
	return selfAdmitted(func(s *Server, ctx context.Context, class priority.Class, in In) (out Out, err error) {
		err = s.Queries.Admission.Admit(ctx, class, func() (err error) {
			out, err = f(s, ctx, in)
			return err
		})
		return out, err
	})
}

type zoneRequest interface {
	proto.Message
	GetZone() string
}

// inquiry is for a method that asks other nodes about a zone, and holds a worker only briefly.
func inquiry[In zoneRequest, Out proto.Message](f func(*Server, context.Context, In) (Out, error)) handler {
	return selfAdmitted(func(s *Server, ctx context.Context, class priority.Class, in In) (out Out, err error) {
		zone, _ := dht.ParseZone(in.GetZone()) // the method says what is wrong with it
		err = s.Queries.Admission.AdmitInquiry(ctx, class, zone, func() (err error) {
			out, err = f(s, ctx, in)
			return err
		})
		return out, err
	})
}

// capOf is the most urgent class that the caller may have.
func capOf(ctx context.Context) priority.Class {
	name := secure.CallerOf(ctx).MaxClass
	if name == "" {
		return priority.Critical
	}
	class, err := priority.ParseClass(name)
	if err != nil {
		return priority.Bulk
	}
	return class
}
