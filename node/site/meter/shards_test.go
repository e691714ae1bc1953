package meter

import (
	"encoding/binary"
	"maps"
	"reflect"
	"slices"
	"testing"

	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// inGTP puts a frame's packet in GTP-U, whose outer headers differ by direction.
func inGTP(f packet.Frame) packet.Frame {
	inner, length := f.Data[14:], f.Length-14
	outer := x.Words(0x4500<<16|(36+length), 0, 64<<24|17<<16, int(inner[15]), 9, int(inner[21])<<16|2152, (16+length)<<16, 0x30ff<<16|length, 1)
	return packet.Frame{Time: f.Time, Link: packet.LinkRaw, Data: slices.Concat(outer, inner), Length: len(outer) + length}
}

func TestShardsCountAFragmentedTunnelPacketOnce(t *testing.T) {
	many := StartShards(5, Config{})
	defer many.Release()
	frames := packettest.Downloads(100)
	var bytes uint64
	for i, f := range frames {
		bytes += uint64(binary.BigEndian.Uint16(f.Data[16:]))
		parts := packettest.Fragments(packettest.GTP(f, 1), uint16(i), 600)
		if i%2 == 0 {
			slices.Reverse(parts)
		}
		for _, part := range parts {
			many.Add(&part)
		}
	}
	many.Close(packettest.Start + 20e9)
	if got := many.stats; int(got.IPPackets) != len(frames) || got.IPBytes != bytes || got.TunnelFragments == 0 {
		t.Errorf("got %+v, want %d packets and %d bytes", got, len(frames), bytes)
	}
}

func TestShardsAgreeWithOneMeter(t *testing.T) {
	type key struct {
		second int64
		delta  flow.Delta
		routes [2]flowkey.Route
	}
	keyOf := func(second int64, d flow.Delta) key {
		routes := [2]flowkey.Route{*d.UpRoute, *d.DownRoute}
		d.UpRoute, d.DownRoute = nil, nil
		return key{second, d, routes}
	}
	var second int64
	want, got := map[key]int{}, map[key]int{}
	one := New(Config{OnDelta: func(d *flow.Delta) { want[keyOf(second, *d)]++ }})
	many := StartShards(3, Config{OnDelta: func(d *flow.Delta) { got[keyOf(second, *d)]++ }})
	defer many.Release()
	frames := packettest.Downloads(500)
	for ; second < 20; second++ {
		end := packettest.Start + (second+1)*1e9
		for ; len(frames) > 0 && frames[0].Time < end; frames = frames[1:] {
			f := inGTP(frames[0])
			for range 1 + len(frames)%2 { // a mirror's copy
				one.Add(&f)
				many.Add(&f)
			}
			clear(f.Data) // as a ring takes its memory back
		}
		one.Close(end)
		many.Close(end)
	}
	if !maps.Equal(got, want) || many.stats != one.Stats() || many.stats.Begun != 500 || many.stats.Duplicates == 0 {
		t.Errorf("%d deltas and %+v; want %d and %+v", len(got), many.stats, len(want), one.Stats())
	}
	for _, s := range many.all {
		if s.meter.Stats().Begun < 100 {
			t.Errorf("a shard had only %+v", s.meter.Stats())
		}
	}
}

func TestEveryCountOfAShardIsAdded(t *testing.T) {
	var one, sum Stats
	for _, field := range reflect.ValueOf(&one).Elem().Fields() {
		field.SetUint(1)
	}
	if sum.Add(one); sum != one {
		t.Errorf("got %+v", sum)
	}
}
