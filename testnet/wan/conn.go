package wan

import (
	"context"
	"net"
	"slices"
	"time"
)

// A connection holds up to inFlight segments in each direction. Then its writer waits.
const (
	segmentSize = 8 << 10
	inFlight    = 128
)

// A segment is some bytes on their way. One without any is the connection's end.
type segment struct {
	data []byte
	sent time.Time
}

// connect returns the node's end of a connection whose bytes cross the path.
func (n *Network) connect(address string, far net.Conn) net.Conn {
	own, near := net.Pipe()
	go n.carry(address, outward, near, far)
	go n.carry(address, inward, far, near)
	return conn{own, far}
}

// carry serves one direction. Closing its destination ends the other direction too.
func (n *Network) carry(address string, cut direction, from, to net.Conn) {
	segments := make(chan segment, inFlight)
	go split(from, segments)
	for s := range segments {
		_ = n.cross(context.Background(), address, cut, s.sent) // it fails only with its context
		if s.data == nil {
			_ = to.Close()
		} else if _, err := to.Write(s.data); err != nil {
			_ = to.Close()
		}
	}
}

func split(from net.Conn, segments chan<- segment) {
	defer close(segments)
	buffer := make([]byte, segmentSize)
	for {
		size, err := from.Read(buffer)
		if size > 0 {
			segments <- segment{slices.Clone(buffer[:size]), time.Now()}
		}
		if err != nil {
			segments <- segment{nil, time.Now()}
			return
		}
	}
}

// A conn is a pipe with the addresses of the socket behind it.
type conn struct {
	net.Conn
	socket net.Conn
}

func (c conn) LocalAddr() net.Addr  { return c.socket.LocalAddr() }
func (c conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }
