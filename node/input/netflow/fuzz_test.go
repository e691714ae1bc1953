package netflow_test

import (
	"testing"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// FuzzDecoder takes two datagrams, as the first may set the scene for the second.
func FuzzDecoder(f *testing.F) {
	for _, c := range recordCases() {
		f.Add(v9.Message(v9.Options(300, x.Number(2, 1), x.Number(48, 1), x.Number(50, 9))), c.datagram)
		f.Add(c.datagram, ipfix.Message(ipfix.Options(300, x.Number(302, 1), x.Number(305, 1), x.Number(306, 9))))
	}
	parts := fragmented(x.NetFlow5(0, 0, 1), false, 48)
	f.Add(parts[0].Data, parts[1].Data)
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d := decode(0, first, second)
		d.AddFrame(&packet.Frame{Link: packet.LinkRaw, Data: first, Length: len(first)})
		d.AddFrame(&packet.Frame{Link: packet.LinkRaw, Data: second, Length: len(second)})
		if len(d.records) > 2*(len(first)+len(second)) || d.Stats().Records != uint64(len(d.records)) {
			t.Errorf("%d records, and %+v", len(d.records), d.Stats())
		}
		for _, r := range d.records {
			var delta flow.Delta
			sound := r.Rate >= 1 && r.Duration >= 0
			if r.Delta(&delta) {
				sound = sound && r.Src.IsValid() && r.Src.Addr().BitLen() == r.Dst.Addr().BitLen() && delta.Up.Bytes+delta.Down.Bytes <= 1<<51
			}
			if !sound {
				t.Errorf("got %+v", r)
			}
		}
	})
}

func TestARecordCostsNoAllocation(t *testing.T) {
	record, d := x.Flow(1000, 2), netflow.NewDecoder(netflow.Config{})
	d.Add(router, 1, ipfix.Message(ipfix.Options(300, x.Number(302, 1), x.Number(34, 10))))
	d.Add(router, 1, ipfix.Whole(256, record))
	sample := x.Sample(2, x.Tagged(1, x.Words(1, 218, 4), x.Opaque(udpFrame())))
	for _, datagram := range [][]byte{ipfix.Message(x.Data(256, record)), x.NetFlow5(0, 0, 1), x.SFlow(0, sample)} {
		if n := testing.AllocsPerRun(10, func() { d.Add(router, 1, datagram) }); n != 0 {
			t.Errorf("%v allocations for %x", n, datagram)
		}
	}
}
