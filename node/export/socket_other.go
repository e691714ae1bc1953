//go:build !linux

package export

import "net"

func readSocket(*net.UDPConn) (Socket, bool) { return Socket{}, false }
