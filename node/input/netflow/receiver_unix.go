//go:build unix

package netflow

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A receiver is a UDP socket that Go's poller does not watch. That would wake a thread
// for every datagram, and so take a quarter of a busy node's time.
type receiver struct {
	*os.File
	raw   syscall.RawConn
	note  [64]byte          // of the datagram at hand
	zones map[uint32]string // the names of the machine's interfaces, by index
}

// newReceiver takes over a connection's socket, and has the kernel note when each datagram arrives.
func newReceiver(conn *net.UDPConn) (*receiver, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var socket int
	err = control(raw, func(fd int) (err error) {
		if err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1); err != nil {
			return err
		}
		if err = unix.SetNonblock(fd, false); err != nil { // or else the file would be watched too
			return err
		}
		socket, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	r := &receiver{File: os.NewFile(uintptr(socket), "flows"), zones: map[uint32]string{}}
	r.raw, err = r.SyscallConn()
	return r, err
}

// read puts a datagram in buffer, or returns errEmpty.
func (r *receiver) read(buffer []byte) (d Datagram, err error) {
	err = control(r.raw, func(fd int) error {
		// Package unix would make a second system call for each datagram, to ask for the socket's protocol.
		size, noted, _, from, err := syscall.Recvmsg(fd, buffer, r.note[:], unix.MSG_DONTWAIT)
		if err == nil {
			d = Datagram{r.senderOf(from), arrival(r.note[:noted]), buffer[:size]}
		}
		return err
	})
	if errors.Is(err, unix.EAGAIN) {
		return d, errEmpty
	}
	return d, err
}

// await returns after longestWait with no datagram, or else a pause after the first.
func (r *receiver) await(pause time.Duration) {
	ready := 0
	_ = control(r.raw, func(fd int) (err error) { // an error only cuts the wait short
		ready, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(longestWait.Milliseconds()))
		return err
	})
	if ready > 0 {
		time.Sleep(pause)
	}
}

func (r *receiver) senderOf(from syscall.Sockaddr) netip.AddrPort {
	switch from := from.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(from.Addr), uint16(from.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(from.Addr).WithZone(r.zone(from.ZoneId)), uint16(from.Port))
	}
	return netip.AddrPort{}
}

// zone tells apart routers on two links that have one link-local address.
func (r *receiver) zone(index uint32) string {
	if index != 0 && r.zones[index] == "" {
		r.zones[index] = strconv.FormatUint(uint64(index), 10) // a sandbox may keep the name from the node
		if link, err := net.InterfaceByIndex(int(index)); err == nil {
			r.zones[index] = link.Name
		}
	}
	return r.zones[index]
}

// arrival reads the kernel's note, in Unix nanoseconds.
func arrival(note []byte) int64 {
	if len(note) >= unix.CmsgLen(int(unsafe.Sizeof(unix.Timeval{}))) {
		return (*unix.Timeval)(unsafe.Pointer(&note[unix.CmsgLen(0)])).Nano()
	}
	return time.Now().UnixNano()
}

func control(raw syscall.RawConn, call func(fd int) error) (err error) {
	closed := raw.Control(func(fd uintptr) { err = call(int(fd)) })
	return cmp.Or(closed, err)
}
