package secure

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// save replaces a file at once, with a line for each credential.
func save[C interface{ Reveal() string }](t *testing.T, path string, credentials ...C) string {
	var text strings.Builder
	for _, c := range credentials {
		text.WriteString(c.Reveal() + "\n")
	}
	check(t, os.WriteFile(path+".new", []byte(text.String()), 0o600))
	check(t, os.Rename(path+".new", path))
	return path
}

func newFile[C interface{ Reveal() string }](t *testing.T, credentials ...C) string {
	return save(t, filepath.Join(t.TempDir(), "file"), credentials...)
}

func newToken(s secret.Secret, lifetime time.Duration) secret.Token {
	return must(secret.Ring{s}.NewToken(time.Now().Add(lifetime), "bulk"))
}

func holding(t *testing.T, ring ...secret.Secret) *identity.Identity {
	own := must(identity.Read(identity.Config{Site: "jp/a", SecretFile: newFile(t, ring...)}))
	check(t, own.Enrol(must(ledger.Open(nil))))
	return own
}

// A site is a guard around services that say who calls. Its guard runs no jobs,
// so a test decides when files are read and sweeps are made.
type site struct {
	treelinev1.UnimplementedTreelineServer
	treelinev1.UnimplementedAdminServer
	peerv1.UnimplementedPeerServer
	*Guard
	t          *testing.T
	address    string
	name       dht.Site
	secretFile string
	ledger     *ledger.Ledger
	log        bytes.Buffer
}

func newSite(t *testing.T, name dht.Site, ring ...secret.Secret) *site {
	s := &site{t: t}
	s.name, s.ledger = name, must(ledger.Open(nil))
	log := slog.New(slog.NewTextHandler(&s.log, nil))
	if len(ring) > 0 {
		s.secretFile = newFile(t, ring...)
	}
	own := must(identity.Read(identity.Config{Site: name, SecretFile: s.secretFile, Log: log}))
	check(t, own.Enrol(s.ledger))
	s.Guard = must(Open(Config{Identity: own, Log: log}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.address = listener.Addr().String()
	permit := func(caller Caller, method string) error {
		if strings.HasPrefix(method, "/treeline.v1.Treeline/") || caller.Has(secret.Administer) {
			return nil
		}
		return status.Error(codes.PermissionDenied, "it can only read")
	}
	server := grpc.NewServer(s.ServerOptions(Policy{Permit: permit})...)
	treelinev1.RegisterTreelineServer(server, s)
	treelinev1.RegisterAdminServer(server, s)
	peerv1.RegisterPeerServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return s
}

func (s *site) Query(ctx context.Context, _ *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	return &treelinev1.Answer{Metric: string(CallerOf(ctx).Site) + CallerOf(ctx).MaxClass}, nil
}

// Watch sends one answer, at a time of its own.
func (s *site) Watch(_ *treelinev1.QueryRequest, stream treelinev1.Treeline_WatchServer) error {
	if err := stream.Send(&treelinev1.Answer{Time: timestamppb.Now()}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return stream.Context().Err()
}

func (s *site) Revoke(context.Context, *treelinev1.RevokeRequest) (*treelinev1.RevokeResponse, error) {
	return &treelinev1.RevokeResponse{}, nil
}

// Link echoes.
func (s *site) Link(stream peerv1.Peer_LinkServer) error {
	for {
		frame, err := stream.Recv()
		if err != nil {
			return err
		}
		if err := stream.Send(frame); err != nil {
			return err
		}
	}
}

// hold gives the site a new secret file, and runs each job once.
func (s *site) hold(ring ...secret.Secret) {
	save(s.t, s.secretFile, ring...)
	check(s.t, s.Identity().ReadSecrets())
	s.renew(s.t.Context())
	s.sweep(time.Now())
}

func (s *site) route(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", s.address)
}

func (s *site) client(options ...api.Option) *api.Client {
	client := must(api.Dial(s.address, options...))
	s.t.Cleanup(func() { client.Close() })
	return client
}

func (s *site) connect(options ...grpc.DialOption) *grpc.ClientConn {
	conn := must(grpc.NewClient("passthrough:///"+s.address, append(options, grpc.WithNoProxy())...))
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

// link opens a peer stream, and returns a function that tries it.
func link(t *testing.T, conn *grpc.ClientConn) func() error {
	stream, err := peerv1.NewPeerClient(conn).Link(t.Context())
	return func() error {
		if err != nil {
			return err
		}
		_ = stream.Send(&peerv1.Frame{}) // Recv has the reason
		_, err := stream.Recv()
		return err
	}
}
