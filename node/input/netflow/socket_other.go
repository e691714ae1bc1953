//go:build !linux

package netflow

import "net"

func readSocket(*net.UDPConn) (Socket, bool) { return Socket{}, false }
