package relay

import (
	"context"
	"io"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/link"
)

// pieceSize is the most bytes in one message, so that tunnels take turns on a thin link.
const pieceSize = 8 << 10

// A tunnel is either end of a call.
type tunnel interface {
	Send(*peerv1.Bytes) error
	Recv() (*peerv1.Bytes, error)
}

// join moves bytes between a tunnel and a connection, which it closes, until either ends. The
// caller must then end the call.
func join(t tunnel, conn net.Conn) {
	go func() {
		defer conn.Close()
		for {
			piece, err := t.Recv()
			if err != nil {
				return
			}
			_, _ = conn.Write(piece.GetData()) // if that has ended, only reading on shows the call's end
		}
	}()
	defer conn.Close()
	_, _ = io.CopyBuffer(sender{t}, struct{ io.Reader }{conn}, make([]byte, pieceSize)) // the ends see what went wrong
}

type sender struct{ tunnel }

func (s sender) Write(data []byte) (int, error) { return len(data), s.Send(&peerv1.Bytes{Data: data}) }

type clientStream = grpc.BidiStreamingClient[peerv1.Bytes, peerv1.Bytes]

// An opener is a method of the relay's client.
type opener func(context.Context, ...grpc.CallOption) (clientStream, error)

// open gives a new tunnel as a connection, which outlasts ctx. It does not wait for the relay's
// word, so a tunnel that leads nowhere shows as a connection that ends.
func open(ctx context.Context, call opener, from, to dht.Site) (net.Conn, error) {
	lasting, end := context.WithCancel(link.Naming(context.Background(), from, to))
	defer context.AfterFunc(ctx, end)()
	stream, err := call(lasting)
	if err != nil {
		end()
		return nil, err
	}
	near, far := net.Pipe()
	go serve(stream, far, end)
	return near, nil
}

// serve is join at the end that has made the call.
func serve(stream clientStream, conn net.Conn, end context.CancelFunc) {
	defer end()
	join(stream, conn)
	// To end it at once would discard the last bytes.
	_ = stream.CloseSend()
	select {
	case <-stream.Context().Done():
	case <-time.After(lingerTime):
	}
}

// lingerTime is how long a closed tunnel may take to deliver what it has.
const lingerTime = 5 * time.Second

// An Inbox is the listener at which a node's tunnels arrive.
type Inbox struct {
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func newInbox() *Inbox {
	in := &Inbox{conns: make(chan net.Conn)}
	in.closed, in.close = context.WithCancel(context.Background())
	return in
}

// dial connects to the inbox.
func (in *Inbox) dial(ctx context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case in.conns <- far:
		return near, nil
	case <-in.closed.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept waits for the next tunnel.
func (in *Inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close refuses all later ones.
func (in *Inbox) Close() error {
	in.close()
	return nil
}

// Addr is no real address.
func (in *Inbox) Addr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: "tunnels"} }
