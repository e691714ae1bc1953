//go:build !unix

package netflow

import (
	"errors"
	"net"
	"os"
	"time"
)

// A receiver is a UDP socket. Here a datagram arrives when it is read, and read does the waiting.
type receiver struct{ *net.UDPConn }

func newReceiver(conn *net.UDPConn) (*receiver, error) { return &receiver{conn}, nil }

func (r *receiver) read(buffer []byte) (Datagram, error) {
	_ = r.SetReadDeadline(time.Now().Add(longestWait)) // the read fails if this did
	size, from, err := r.ReadFromUDPAddrPort(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errEmpty
	}
	return Datagram{from, time.Now().UnixNano(), buffer[:size]}, err
}

func (r *receiver) await(time.Duration) {}
