//go:build !linux

package control

import (
	"errors"
	"fmt"
	"net"
	"runtime"
)

var errSystem = fmt.Errorf(
	`%w: %s has no abstract sockets, by which a running testnet takes faults; use Linux, or "treeline sim churn"`,
	errors.ErrUnsupported, runtime.GOOS)

func belongsTo(*net.UnixConn, int) bool { return false }
