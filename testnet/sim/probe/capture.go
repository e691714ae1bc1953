package probe

import (
	"encoding/binary"

	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// Frames are Ethernet, cut after their TCP headers.
const (
	LinkHeader = 14

	ipHeader, tcpHeader = 20, 20
	tcp, serverPort     = 6, 443
	syn, ack            = 0x02, 0x10
)

var be = binary.BigEndian

// A capture sees every packet but those that the kernel drops, which it counts.
type capture struct{ drops *lottery }

func (c *capture) see(_ int, bursts []workload.Burst) (feed workload.Feed) {
	for _, rest := range bursts {
		c.drops.pick(rest.From, rest.To, func(dropped int) {
			feed.Captured = append(feed.Captured, workload.Burst{Flow: rest.Flow, From: rest.From, To: dropped})
			feed.Dropped++
			rest.From = dropped + 1
		})
		feed.Captured = append(feed.Captured, rest)
	}
	return feed
}

// appendEnds appends a flow's addresses and ports. Its key is the server, and its ID makes the client.
func appendEnds(b []byte, f *workload.Flow) []byte {
	const clients, firstPort, portBits = 100<<24 | 64<<16, 49152, 10
	b = be.AppendUint32(b, clients|f.ID>>portBits)
	b = be.AppendUint32(b, uint32(f.Key))
	b = be.AppendUint16(b, uint16(firstPort+f.ID%(1<<portBits)))
	return be.AppendUint16(b, serverPort)
}

// AppendFrame appends the headers of one of a flow's packets.
func AppendFrame(b []byte, f *workload.Flow, packet int) []byte {
	before := workload.Burst{Flow: f, To: packet}
	sequence, flags := uint32(before.Bytes()-before.Packets()*(ipHeader+tcpHeader))+1, byte(ack)
	if packet == 0 {
		sequence, flags = 0, syn
	}
	b = append(b, 2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x08, 0x00)

	b = append(b, 0x45, 0)
	b = be.AppendUint16(b, uint16(f.Sizes[packet%2]))
	b = be.AppendUint16(b, uint16(packet)) // the IP ID
	b = append(b, 0, 0, 64, tcp, 0, 0)
	b = appendEnds(b, f)

	b = be.AppendUint32(b, sequence)
	b = be.AppendUint32(b, 1)
	return append(b, tcpHeader/4<<4, flags, 0xff, 0xff, 0, 0, 0, 0)
}
