//go:build !linux

package node

import "syscall"

// limitUnread leaves a socket's queue to the system's own limits.
func limitUnread(string, string, syscall.RawConn) error { return nil }
