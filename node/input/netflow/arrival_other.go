//go:build !unix

package netflow

import (
	"net"
	"time"
)

// Here a datagram arrives when it is read, so none that waits is older than now.

func stampArrivals(*net.UDPConn) error { return nil }
func arrival([]byte) int64             { return time.Now().UnixNano() }
func isEmpty(*net.UDPConn) bool        { return true }
