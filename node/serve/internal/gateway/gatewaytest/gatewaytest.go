// Package gatewaytest makes a gateway's calls from plain functions, so that a test can stand in for a node.
package gatewaytest

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/node/serve/internal/gateway"
)

// Unary serves a method by f.
func Unary[In, Out proto.Message](method, path string, f func(context.Context, In) (Out, error)) gateway.Call {
	call := gateway.Call{Method: method, Path: path, NewRequest: newMessage[In]}
	call.Unary = func(ctx context.Context, in proto.Message) (proto.Message, error) { return f(ctx, in.(In)) }
	return call
}

// Stream serves a method that streams by f.
func Stream[In, Out proto.Message](
	method, path string, f func(context.Context, In, func(Out) error) error,
) gateway.Call {
	call := gateway.Call{Method: method, Path: path, NewRequest: newMessage[In]}
	call.Stream = func(ctx context.Context, in proto.Message, send func(proto.Message) error) error {
		return f(ctx, in.(In), func(out Out) error { return send(out) })
	}
	return call
}

func newMessage[M proto.Message]() proto.Message {
	var none M
	return none.ProtoReflect().Type().New().Interface()
}
