package serve

import (
	"context"
	"errors"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/relay"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/query/admission"
)

// MaxCalls is the most calls in progress on one connection. More wait at the client.
const MaxCalls = 4096

// RunGRPC serves clients and peers until ctx is done. Call it once, when the node knows its cluster.
func (s *Server) RunGRPC(ctx context.Context, listener net.Listener) error {
	server := newGRPCServer(s.Guard.ServerOptions(secure.Policy{OnCall: admission.TakeTurn, Permit: s.permit}))
	peerv1.RegisterPeerServer(server, peer{links{overlay: s.Overlay}, s})
	peerv1.RegisterRelayServer(server, relay.NewService(s.Router, s.Gossip))
	for _, service := range s.services() {
		server.RegisterService(service, nil)
	}
	checks := health.NewServer()
	checks.SetServingStatus(treelinev1.Treeline_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
	s.Log.Info("serving", "site", s.site(), "listen", s.Address, "gossip", s.Gossip.RosterAddress())
	close(s.serving)
	go func() { _ = server.Serve(s.Router.Inbox()) }() // which fails only when the server stops
	return run(ctx, server, listener)
}

// RunLinks accepts the streams of an overlay's peers until ctx is done. A replay serves no more.
func RunLinks(ctx context.Context, overlay *overlay.Overlay, listener net.Listener) error {
	server := newGRPCServer(nil)
	peerv1.RegisterPeerServer(server, links{overlay: overlay})
	return run(ctx, server, listener)
}

func newGRPCServer(options []grpc.ServerOption) *grpc.Server {
	options = append(options, grpc.MaxConcurrentStreams(MaxCalls), grpc.WaitForHandlers(true))
	return grpc.NewServer(append(options, link.ServerOptions()...)...)
}

// run does not wait for streams, which never end.
func run(ctx context.Context, server *grpc.Server, listener net.Listener) error {
	defer server.Stop()
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// services groups the table's calls as gRPC takes them, by the service's name.
func (s *Server) services() map[string]*grpc.ServiceDesc {
	services := map[string]*grpc.ServiceDesc{}
	for _, c := range calls {
		serviceName, name, _ := strings.Cut(strings.TrimPrefix(c.method, "/"), "/")
		if services[serviceName] == nil {
			services[serviceName] = &grpc.ServiceDesc{ServiceName: serviceName}
		}
		service := services[serviceName]
		if c.stream != nil {
			stream := grpc.StreamDesc{StreamName: name, Handler: s.streamOverGRPC(s.guarded(c)), ServerStreams: true}
			service.Streams = append(service.Streams, stream)
		} else {
			method := grpc.MethodDesc{MethodName: name, Handler: s.unaryOverGRPC(s.guarded(c))}
			service.Methods = append(service.Methods, method)
		}
	}
	return services
}

func (s *Server) unaryOverGRPC(c call) grpc.MethodHandler {
	info := &grpc.UnaryServerInfo{FullMethod: c.method}
	handle := func(ctx context.Context, request any) (any, error) {
		response, err := c.unary(s, ctx, c.class, request.(proto.Message))
		return forWire(response), err
	}
	return func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		request := c.newRequest()
		if err := decode(request); err != nil {
			return nil, err
		}
		if intercept == nil {
			return handle(ctx, request)
		}
		return intercept(ctx, request, info, handle)
	}
}

func (s *Server) streamOverGRPC(c call) grpc.StreamHandler {
	return func(_ any, stream grpc.ServerStream) error {
		request := c.newRequest()
		if err := stream.RecvMsg(request); err != nil {
			return err
		}
		send := func(response proto.Message) error { return stream.SendMsg(forWire(response)) }
		return c.stream(s, stream.Context(), c.class, request, send)
	}
}

// forWire saves marshalling an answer for each of its readers.
func forWire(response proto.Message) proto.Message {
	if answer, ok := response.(query.Encoded); ok {
		return answer.Wire()
	}
	return response
}
