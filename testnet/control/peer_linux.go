package control

import (
	"net"
	"syscall"
)

var errSystem error

// belongsTo reports whether the process at the other end is certainly a user's.
func belongsTo(conn *net.UnixConn, user int) (same bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
			same = err == nil && int(peer.Uid) == user
		})
	}
	return same
}
