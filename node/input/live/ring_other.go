//go:build !linux

package live

import (
	"errors"

	"github.com/treeline-net/treeline/node/site/packet"
)

// A ring cannot be opened on this system.
type ring struct{}

func openRing(string) (*ring, error) {
	return nil, errors.New("only Linux can capture from an interface; " +
		"pipe in a capture instead, as from tcpdump --immediate-mode -U -w -")
}

func (*ring) next(*packet.Frame) bool     { return false }
func (*ring) filling() bool               { return false }
func (*ring) follow() (up, wentDown bool) { return false, false }
func (*ring) drops() uint64               { return 0 }
func (*ring) close() error                { return nil }
