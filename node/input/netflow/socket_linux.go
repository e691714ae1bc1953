package netflow

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// describe asks the kernel, so it knows of a drop before any datagram follows.
func (r *receiver) describe() (socket Socket, ok bool) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	var errno unix.Errno
	err := r.raw.Control(func(fd uintptr) {
		_, _, errno = unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	})
	// The kernel doubles what it grants, for its own bookkeeping.
	socket = Socket{Buffer: int(info[unix.SK_MEMINFO_RCVBUF] / 2), Dropped: uint64(info[unix.SK_MEMINFO_DROPS])}
	return socket, err == nil && errno == 0
}
