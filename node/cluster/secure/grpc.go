package secure

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

// A Policy is what a server adds to the guard's judging of calls.
type Policy struct {
	// Permit says why a caller may not call a method, or returns nil. It is not asked about
	// the services between nodes. It runs before the request is read, and must not wait.
	Permit func(caller Caller, method string) error
	// OnCall runs first, on the goroutine that reads the connection. It may be nil. It is
	// here because a server has only one tap handle, which the guard takes.
	OnCall func()
}

// peerMethods begins the names of the methods that only nodes may call.
var peerMethods = "/" + string(peerv1.File_treeline_peer_v1_peer_proto.Package()) + "."

var errNodesOnly = status.Error(codes.PermissionDenied,
	"only nodes may call this service; clients call "+treelinev1.Treeline_ServiceDesc.ServiceName)

// ServerOptions make a server require TLS and a credential. They must come before
// other interceptors.
func (g *Guard) ServerOptions(policy Policy) []grpc.ServerOption {
	judge := grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
		if policy.OnCall != nil {
			policy.OnCall()
		}
		if g == nil {
			return ctx, nil
		}
		return g.authorize(ctx, info, policy)
	})
	if g == nil {
		return []grpc.ServerOption{judge}
	}
	return []grpc.ServerOption{
		grpc.Creds(transport{guard: g}), grpc.ConnectionTimeout(strangerTime), judge,
		grpc.ChainUnaryInterceptor(g.unary), grpc.ChainStreamInterceptor(g.stream),
	}
}

// DialOption makes a client prove that it is this node, and accept only the peer's. An empty peer is
// one that the operator has named by its address. Without a route, a connection ends with its secret.
func (g *Guard) DialOption(peer dht.Site, route Route) grpc.DialOption {
	if g == nil {
		return grpc.WithTransportCredentials(insecure.NewCredentials())
	}
	return grpc.WithTransportCredentials(transport{g, peer, route})
}

// authorize judges a call by its headers, so a stranger's messages are never read.
func (g *Guard) authorize(ctx context.Context, info *tap.Info, policy Policy) (context.Context, error) {
	from, _ := peer.FromContext(ctx)
	over := from.AuthInfo.(authInfo)
	if over.SecurityLevel != credentials.PrivacyAndIntegrity {
		return ctx, unauthenticated(errNoCredential)
	}
	p, err := g.admit(over.conn.holder, strings.Join(info.Header.Get("authorization"), ","))
	switch {
	case err != nil:
		return ctx, unauthenticated(err)
	case strings.HasPrefix(info.FullMethodName, peerMethods):
		if !over.conn.ofSite {
			return ctx, errNodesOnly
		}
	default:
		if err := policy.Permit(p.caller, info.FullMethodName); err != nil {
			return ctx, err
		}
	}
	over.conn.pass.Store(p)
	ctx, _ = begin(ctx, p, over.conn)
	return ctx, nil
}

// unary checks again, since a request may come long after its headers.
func (g *Guard) unary(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	if err := g.check(ctx.Value(callKey{}).(*call).pass, time.Now()); err != nil {
		return nil, unauthenticated(err)
	}
	return handler(ctx, request)
}

func (g *Guard) stream(
	server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	defer g.follow(stream.Context().Value(callKey{}).(*call))()
	return Explain(stream.Context(), handler(server, stream))
}

func unauthenticated(err error) error { return status.Error(codes.Unauthenticated, err.Error()) }

// transport is the guard's handshakes, as gRPC takes them.
type transport struct {
	guard *Guard
	// A client's: whom it means to reach, and how.
	peer  dht.Site
	route Route
}

type authInfo struct {
	credentials.CommonAuthInfo
	conn *Conn
}

func (authInfo) AuthType() string { return "tls" }

func withInfo(c *Conn, level credentials.SecurityLevel) (net.Conn, credentials.AuthInfo, error) {
	return c, authInfo{credentials.CommonAuthInfo{SecurityLevel: level}, c}, nil
}

func (t transport) ClientHandshake(
	ctx context.Context, address string, raw net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	c, err := t.guard.shakeHands(ctx, raw, t.route, t.peer)
	if t.peer == "" {
		t.guard.NoteSeed(address, err)
	}
	if err != nil {
		return nil, nil, err
	}
	t.guard.vet(c.Site())
	if _, err := t.guard.judge(c.holder, time.Now(), true); err != nil {
		_ = c.Close()
		return nil, nil, err
	}
	return withInfo(c, credentials.PrivacyAndIntegrity)
}

// ServerHandshake lets a client without TLS connect, only so that each of its
// calls can be refused with the reason.
func (t transport) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	const tlsHandshake = 22 // the type of a client's first record
	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil, err
	}
	raw = rewound{raw, io.MultiReader(bytes.NewReader(first), raw)}
	if first[0] != tlsHandshake {
		return withInfo(t.guard.track(&Conn{Conn: raw}), credentials.NoSecurity)
	}
	c, err := t.guard.accept(raw, "h2", siteProtocol)
	if err != nil {
		return nil, nil, err
	}
	t.guard.vet(c.Site()) // each of its calls is judged afterwards
	return withInfo(c, credentials.PrivacyAndIntegrity)
}

func (transport) Info() credentials.ProtocolInfo {
	return credentials.ProtocolInfo{SecurityProtocol: "tls"}
}
func (t transport) Clone() credentials.TransportCredentials { return t }
func (transport) OverrideServerName(string) error           { return errors.ErrUnsupported }

// rewound is a connection whose first byte has been put back.
type rewound struct {
	net.Conn
	reader io.Reader
}

func (r rewound) Read(data []byte) (int, error) { return r.reader.Read(data) }
