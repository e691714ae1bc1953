package node

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// The addresses that a node uses unless it is told otherwise, besides
// api.DefaultAddress for gRPC.
const (
	DefaultGossip = "127.0.0.1:7401"
	DefaultHTTP   = "127.0.0.1:7402"
)

// loopback parses the address given for a flag. Nodes trust whoever reaches
// them, so nothing beyond this machine may.
func loopback(flag, text string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(text))
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, _ := netip.ParseAddr(host); err == nil && !ip.IsLoopback() {
		return netip.AddrPort{}, fmt.Errorf(
			"%s %s is not on loopback, and without a cluster secret a node talks to this machine only; use 127.0.0.1:%s", flag, text, port)
	}
	address, err := netip.ParseAddrPort(net.JoinHostPort(host, port))
	if err != nil {
		return address, fmt.Errorf("%s %q is no address; give a host and a port, like %s", flag, text, DefaultGossip)
	}
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port()), nil
}

func listen(flag, text string) (net.Listener, error) {
	address, err := loopback(flag, text)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, cannotListen(flag, address, err)
	}
	return listener, nil
}

func cannotListen(flag string, address netip.AddrPort, err error) error {
	// The innermost cause is last, and memberlist keeps nothing but its text.
	text := err.Error()
	cause := errors.New(strings.TrimSpace(text[strings.LastIndexByte(text, ':')+1:]))
	return fmt.Errorf("cannot listen on %s: %w; choose another port with %s", address, cause, flag)
}

func addressOf(listener net.Listener) netip.AddrPort {
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}
