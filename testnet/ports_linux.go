package testnet

import (
	"net/netip"
	"syscall"
)

// reserve keeps the kernel from giving ports to whoever asks for any free one.
// They refuse connections meanwhile, and a node can still bind them by number.
func reserve(addresses ...string) (release func()) {
	var sockets []int
	for _, text := range addresses {
		socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		if err != nil {
			break
		}
		sockets = append(sockets, socket)
		// If a port is lost, a restart there says so.
		address := netip.MustParseAddrPort(text)
		_ = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
		_ = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())})
	}
	return func() {
		for _, socket := range sockets {
			_ = syscall.Close(socket)
		}
		sockets = nil
	}
}
