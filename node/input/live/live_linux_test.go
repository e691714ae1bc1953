package live_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/input/live"
	"github.com/treeline-net/treeline/node/site/packet"
)

func open(h *host, names ...string) *live.Capture {
	c := inside(h, func() (*live.Capture, error) { return live.Open(names) })
	h.t.Cleanup(func() { c.Close() })
	eventually(h.t, "the links are up", func() bool {
		return !slices.ContainsFunc(c.Interfaces(), func(i live.Interface) bool { return !i.Up })
	})
	return c
}

// numbered is a frame for somebody else, in VLAN 42, of an experimental protocol.
func numbered(n, size int) []byte {
	frame := binary.BigEndian.AppendUint32([]byte{2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x81, 0, 0, 42, 0x88, 0xb5}, uint32(n))
	return append(frame, make([]byte, size-len(frame))...)
}

func expect(t *testing.T, c *live.Capture, frame []byte) {
	t.Helper()
	var f packet.Frame
	eventually(t, "a frame comes", func() bool { return c.Next(&f) == nil })
	if !bytes.Equal(f.Data, frame[:len(f.Data)]) || len(f.Data) < min(len(frame), live.SnapLength) || f.Length != len(frame) {
		t.Fatalf("got %d bytes, %x; want %d, %x", f.Length, f.Data, len(frame), frame)
	}
}

func TestTwoLinksMakeOneStreamInTimeOrder(t *testing.T) {
	t.Parallel()
	site, far := newHost(t), newHost(t)
	far.wire("a", site)
	far.wire("b", site)
	c, send := open(site, "a", "b"), []func([]byte){far.sender("a"), far.sender("b")}
	if out := site.run("ip -d link show dev a"); !strings.Contains(out, "promiscuity 1") {
		t.Errorf("not promiscuous: %s", out)
	}
	for n := range 1000 {
		send[n%3%2](numbered(n, 60+n))
	}
	for n := range 1000 {
		expect(t, c, numbered(n, 60+n))
	}
}

func TestLoopbackShowsEachFrameOnce(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.run("ip link set lo up")
	c, send := open(h, "lo"), h.sender("lo")
	for n := range 2 {
		send(numbered(n, 60))
		expect(t, c, numbered(n, 60))
	}
}

func TestEveryFrameIsReadOrCountedAsDropped(t *testing.T) {
	t.Parallel()
	site, far := newHost(t), newHost(t)
	far.wire("a", site)
	const sent = 150_000 // more than a ring holds
	c, send, frame := open(site, "a"), far.sender("a"), numbered(0, 600)
	for range sent {
		send(frame)
	}
	eventually(t, "the counts add up", func() bool {
		for c.Next(new(packet.Frame)) == nil {
			continue
		}
		i := c.Interfaces()[0]
		return i.Dropped > 0 && i.Frames+i.Dropped == sent
	})
	send(numbered(1, 60))
	expect(t, c, numbered(1, 60))
}

func TestALinkThatReturnsIsPickedUp(t *testing.T) {
	t.Parallel()
	site, far := newHost(t), newHost(t)
	far.wire("a", site)
	c := open(site, "a")
	for n, outage := range []struct {
		at          *host
		begin, mend string
	}{
		{site, "ip link set dev a down", "ip link set dev a up"},
		{far, "ip link set dev a down", "ip link set dev a up"},
		{site, "ip link delete dev a", ""},
	} {
		outage.at.run("%s", outage.begin)
		eventually(t, "the link is down", func() bool { return !c.Interfaces()[0].Up })
		if outage.mend == "" {
			far.wire("a", site)
		} else {
			outage.at.run("%s", outage.mend)
		}
		eventually(t, "the link is up", func() bool {
			return c.Interfaces()[0].Up && strings.Contains(far.run("ip link show dev a"), "state UP")
		})
		far.sender("a")(numbered(n, 60))
		if expect(t, c, numbered(n, 60)); c.Interfaces()[0].Outages != uint64(n+1) {
			t.Errorf("after outage %d: %+v", n+1, c.Interfaces())
		}
	}
}

func TestInterfacesThatCannotBeOpened(t *testing.T) {
	h := newHost(t)
	for names, want := range map[string]string{"": "0 interfaces", "lo eth9": `no interface "eth9"`, "lo lo": "twice", strings.Repeat("x", 40): "no interface"} {
		err := h.try(func() error { _, err := live.Open(strings.Fields(names)); return err })
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", names, err, want)
		}
	}
}
