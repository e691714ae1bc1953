package node

import (
	"cmp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// What a client that does not read can cost. Left to itself, the kernel queues megabytes for
// each, and holds them for minutes after the node has closed the socket.
const (
	maxUnsent   = 32 << 10 // bytes in flight do not count, so a long link is no slower
	unreadLimit = 30 * time.Second
)

// limitUnread sets options on a listening socket, which its connections inherit.
func limitUnread(_, _ string, socket syscall.RawConn) error {
	var unsent, unread error
	err := socket.Control(func(fd uintptr) {
		unsent = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
		unread = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(unreadLimit.Milliseconds()))
	})
	return cmp.Or(err, unsent, unread)
}
