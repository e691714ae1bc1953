package packettest

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

// Downloads gives the frames of so many sessions in five seconds, of which some resend and some vanish.
func Downloads(count int) []packet.Frame {
	var c Capture
	random := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		c.AddDownload(Download{
			At: time.Duration(random.IntN(5e9)), RTT: time.Duration(random.IntN(1e8)),
			Segments: 1 + random.IntN(20), Resend: i%7 == 0, Vanish: i%9 == 0,
			Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 50000),
			Server: netip.MustParseAddrPort("198.51.100.1:443"),
		})
	}
	c.Sort()
	return c.Frames
}
