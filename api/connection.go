package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
)

// maxResponse is above the tree of the largest roster.
const maxResponse = 64 << 20

// An Option changes how a Client connects. Of several credentials, the last counts.
type Option func(*Client)

// WithSecretFile gives the client a cluster's secrets. It reads the file again
// when a node refuses them, and so follows a rotation. No secret is ever sent.
func WithSecretFile(path string) Option {
	return func(c *Client) {
		c.credential = func() (credential, error) {
			ring, err := secret.ReadRing(path)
			if err != nil {
				return credential{}, err
			}
			own, err := ring.Certify(secret.NewKey(), "")
			return credential{
				name:   fmt.Sprint("secret ", ring),
				flag:   "--secret-file",
				tls:    secret.ClientTLS(own, ring.Authorities(), ""),
				bearer: signers{ring, whoAmI()},
				remedy: "use the cluster's current secret file",
			}, err
		}
	}
}

// WithTokenFile gives the client a token. It reads the file again when
// a node refuses that, so a new token takes over from one that has lapsed.
func WithTokenFile(path string) Option {
	return withToken(func() (secret.Token, error) { return secret.ReadToken(path) })
}

// WithToken gives the client a token.
func WithToken(token secret.Token) Option {
	return withToken(func() (secret.Token, error) { return token, nil })
}

func withToken(read func() (secret.Token, error)) Option {
	return func(c *Client) {
		c.credential = func() (credential, error) {
			token, err := read()
			return credential{
				name:   "token " + token.ID,
				flag:   "--token-file",
				tls:    secret.ClientTLS(nil, []secret.Authority{token.Authority}, ""),
				bearer: bearer{token},
				remedy: `make a new token with "treeline token create"`,
			}, err
		}
	}
}

// A credential is what a connection is made with. The zero value is none.
type credential struct {
	name         string // differs when the credential does
	flag, remedy string // for errors
	tls          *tls.Config
	bearer       credentials.PerRPCCredentials
}

type bearer struct{ token secret.Token }

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + b.token.Reveal()}, nil
}

func (bearer) RequireTransportSecurity() bool { return true }

// A connection reaches a node with one credential.
type connection struct {
	*grpc.ClientConn
	credential
	handshake atomic.Pointer[error] // how the last one ended, which gRPC keeps only as text
}

func connect(address string, with credential) (*connection, error) {
	conn := &connection{credential: with}
	transport := insecure.NewCredentials()
	if with.tls != nil {
		transport = handshaker{credentials.NewTLS(with.tls), &conn.handshake}
	}
	options := []grpc.DialOption{
		grpc.WithNoProxy(), grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxResponse)),
	}
	if with.bearer != nil {
		options = append(options, grpc.WithPerRPCCredentials(with.bearer))
	}
	var err error
	if conn.ClientConn, err = grpc.NewClient("passthrough:///"+address, options...); err != nil {
		return nil, fmt.Errorf("bad node address %q: %w", address, err)
	}
	return conn, nil
}

type handshaker struct {
	credentials.TransportCredentials
	result *atomic.Pointer[error]
}

func (h handshaker) ClientHandshake(
	ctx context.Context, _ string, raw net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := h.TransportCredentials.ClientHandshake(ctx, secret.ServerName, raw)
	h.result.Store(&err)
	return conn, info, err
}

// mismatch turns a call's error into Unauthenticated if the handshake has shown
// that the node and the credential do not go together.
func (c *connection) mismatch(address string, err error) error {
	last := c.handshake.Load()
	if last == nil || status.Code(err) != codes.Unavailable {
		return err
	}
	const http2Settings = 4 // the type of the frame with which plain gRPC greets
	plain, isPlain := errors.AsType[tls.RecordHeaderError](*last)
	switch {
	case errors.Is(*last, secret.ErrStranger):
		return status.Errorf(codes.Unauthenticated,
			"the node at %s does not know %s: it is of another cluster, or has dropped the secret; %s",
			address, c.name, c.remedy)
	case isPlain && plain.RecordHeader[3] == http2Settings:
		return status.Errorf(codes.Unauthenticated,
			"the node at %s has no secret; leave out %s, or start the node with --secret-file", address, c.flag)
	}
	return err
}

// renew reports whether a call that failed on a connection can be made again,
// on one with a newer credential.
func (c *Client) renew(used *connection, err error) bool {
	if c.conn.Load() != used {
		return true
	}
	if status.Code(err) != codes.Unauthenticated {
		return false
	}
	c.replacing.Lock()
	defer c.replacing.Unlock()
	if c.conn.Load() != used {
		return true
	}
	newer, err := c.credential()
	if err != nil || newer.name == used.name || c.closed {
		return false
	}
	conn, err := connect(c.address, newer)
	if err != nil {
		return false
	}
	c.conn.Store(conn)
	_ = used.Close() // other calls on it now fail, and renew has them try again on the new one
	return true
}
