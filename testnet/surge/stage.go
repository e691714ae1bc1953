package surge

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"
)

// A stage is what a script makes its scene with.
type stage struct {
	Scene
	seed uint64
	host netip.Addr // the one in the local network that the scene is about
}

func newStage(place int, ipv6 bool, random *rand.Rand, since time.Duration) *stage {
	local, remote := fmt.Sprintf("10.%d.16.0/20", 8*place+1), fmt.Sprintf("100.%d.0.0/16", 64+2*place)
	if ipv6 {
		local, remote = fmt.Sprintf("2001:db8:%x00::/48", 8*place+1), fmt.Sprintf("3fff:%x::/32", 8*place+1)
	}
	st := &stage{seed: random.Uint64()}
	st.Local, st.Remote, st.Since = netip.MustParsePrefix(local), netip.MustParsePrefix(remote), since
	st.host = within(st.Local, random.Uint64())
	return st
}

// luck is a random number that is always the same for the same purpose and number.
func (st *stage) luck(purpose byte, n uint64) uint64 { return mix(mix(st.seed+uint64(purpose)) + n) }

// mix is the last step of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// within picks an address of a prefix, which for IPv6 is at most 64 bits long.
func within(prefix netip.Prefix, luck uint64) netip.Addr {
	b := prefix.Addr().As16()
	high, low := binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:])
	if prefix.Addr().Is4() {
		low |= luck >> (32 + prefix.Bits())
	} else {
		high, low = high|luck>>prefix.Bits(), mix(luck)
	}
	binary.BigEndian.PutUint64(b[:], high)
	binary.BigEndian.PutUint64(b[8:], low)
	return netip.AddrFrom16(b).Unmap()
}

// An end gives the address and port of one side of each flow, by the flow's number.
type end func(flow uint64) netip.AddrPort

// anyPort stands for a port that a client picks anew for each flow.
const anyPort = 0

func (st *stage) end(address func(flow uint64) netip.Addr, port uint16) end {
	return func(flow uint64) netip.AddrPort {
		if port == anyPort {
			return netip.AddrPortFrom(address(flow), uint16(32768+st.luck('p', flow)%28000))
		}
		return netip.AddrPortFrom(address(flow), port)
	}
}

// theHost is the scene's own, at a port.
func (st *stage) theHost(port uint16) end {
	return st.end(func(uint64) netip.Addr { return st.host }, port)
}

// hosts are so many of a network.
func (st *stage) hosts(of netip.Prefix, count uint64, port uint16) end {
	return st.end(func(flow uint64) netip.Addr { return within(of, st.luck('a', st.luck('h', flow)%count)) }, port)
}

// forged is a new address for each flow, from all over the Internet.
func (st *stage) forged(port uint16) end {
	from := netip.MustParsePrefix("128.0.0.0/2")
	if st.Local.Addr().Is6() {
		from = netip.MustParsePrefix("2400::/6")
	}
	return st.hosts(from, 1<<40, port)
}

// A shape is how much of its full rate a stream has at some time.
type shape func(at time.Duration) float64

// lasting makes the scene so long, at its full rate.
func (st *stage) lasting(seconds int) shape {
	st.Until = st.Since + time.Duration(seconds)*time.Second
	return func(at time.Duration) float64 {
		if at < st.Since || at >= st.Until {
			return 0
		}
		return 1
	}
}

// rising grows evenly from nothing to the full rate, and then stops.
func (st *stage) rising(seconds int) shape {
	on := st.lasting(seconds)
	return func(at time.Duration) float64 { return on(at) * (at - st.Since).Seconds() / float64(seconds) }
}

func always(time.Duration) float64 { return 1 }

// add gives the scene a stream of up to so many packets a second.
func (st *stage) add(perSecond float64, when shape, t talk) {
	st.streams = append(st.streams, stream{func(at time.Duration) float64 { return perSecond * when(at) }, t})
}

func (st *stage) innocent() []*Scene { return []*Scene{&st.Scene} }

func (st *stage) attackOn(target netip.Prefix) []*Scene {
	st.Target = target
	return []*Scene{&st.Scene}
}

func (st *stage) attackOnTheHost() []*Scene {
	return st.attackOn(netip.PrefixFrom(st.host, st.host.BitLen()))
}
