//go:build unix

package netflow

import (
	"errors"
	"net"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// stampArrivals has the kernel note when each datagram arrives, however long it then waits.
func stampArrivals(conn *net.UDPConn) error {
	return control(conn, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1) })
}

// arrival reads that note, in Unix nanoseconds.
func arrival(note []byte) int64 {
	if len(note) >= unix.CmsgLen(int(unsafe.Sizeof(unix.Timeval{}))) {
		return (*unix.Timeval)(unsafe.Pointer(&note[unix.CmsgLen(0)])).Nano()
	}
	return time.Now().UnixNano()
}

func isEmpty(conn *net.UDPConn) bool {
	return errors.Is(control(conn, func(fd int) error {
		_, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK) // Go's sockets never block
		return err
	}), unix.EAGAIN)
}

func control(conn *net.UDPConn, call func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = call(int(fd)) })
	return errors.Join(closed, err)
}
