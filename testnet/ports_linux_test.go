package testnet

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestAReservedPortIsKeptForItsNode(t *testing.T) {
	listen := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		return listener
	}
	first := listen(anyPort)
	address := first.Addr().(*net.TCPAddr).AddrPort()
	first.Close()
	defer reserve(address.String())()

	// Only a port that could be bound without sharing is given out as a free one.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(socket)
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("another program's bind gives %v", err)
	}
	if _, err := net.Dial("tcp", address.String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a call there gives %v", err)
	}
	listen(address.String()).Close()
}
