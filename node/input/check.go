package input

import (
	"cmp"
	"net"
	"os"

	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/input/live"
	"github.com/treeline-net/treeline/node/site/meter"
)

// CheckInterfaces gives the errors of OpenInterfaces that need no privilege to find.
func CheckInterfaces(names []string, shards int) error {
	if err := cmp.Or(checkShards(shards), live.CheckNames(names)); err != nil {
		return err
	}
	for _, name := range names {
		if _, err := net.InterfaceByName(name); err != nil {
			return setting.Errorf("interface",
				"bad --interface: this machine has no %q; \"ip link\" lists those it has", name)
		}
	}
	return nil
}

func checkShards(shards int) error {
	if shards < 1 || shards > meter.MaxShards {
		return setting.Errorf("shards", "--shards is %d; give a number from 1 to %d", shards, meter.MaxShards)
	}
	return nil
}

// CheckLive says why OpenLive would fail. It leaves a pipe alone, since what it read would be lost.
func CheckLive(path string) error {
	if isPipe(path) {
		return nil
	}
	in, err := Open(path)
	if err != nil {
		return setting.Errorf("read", "bad --read: %w", err)
	}
	in.Close()
	return nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && info.Mode()&os.ModeNamedPipe != 0
}
