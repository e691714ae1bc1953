package flow

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// longPacket is a QUIC packet of version 1 and of the given size. Its IDs are eight times one letter.
func longPacket(kind string, dst, src byte, size int) []byte {
	bits := map[string]byte{"initial": 0, "early": 1, "handshake": 2}[kind]
	p := fmt.Appendf([]byte{0xc0 | bits<<4, 0, 0, 0, 1}, "\x08%s\x08%s", strings.Repeat(string(dst), 8), strings.Repeat(string(src), 8))
	if kind == "initial" {
		p = append(p, 0) // no token
	}
	p = binary.BigEndian.AppendUint16(p, uint16(0x4000|size-len(p)-2))
	return append(p, make([]byte, size-len(p))...)
}

// These are habits that quic-go lacks. A line is the milliseconds, the direction, the
// packet's type, the connection ID that it goes to, and its size. The server's ID is s.
func TestQUICHandshakes(t *testing.T) {
	for name, c := range map[string]struct{ transcript, want string }{
		"the hello's rest crosses the server's ACK": {`0 > initial h 1250; 1 < initial c 60; 2 > initial h 1250;
			3 < initial c 1250; 3 < handshake c 1250; 43 > initial s 1250; 50 > handshake s 100`, "[40ms]"},
		"a probe crosses the flight of a slow server": {`0 > initial h 1250; 1 < initial c 60; 150 < initial c 1250;
			150 < handshake c 1250; 160 > initial s 1250; 190 > initial s 1250; 190 > handshake s 100`, "[40ms]"},
		"a padded ACK comes first": {`0 > initial h 1250; 1 < initial c 1250; 21 < initial c 1250; 21 < handshake c 900;
			61 > initial s 1250`, "[40ms]"},
		"the certificate comes late": {`0 > initial h 1250; 1 < initial c 1250; 26 < handshake c 1250;
			41 > initial s 1250`, "[40ms]"},
		"0-RTT data takes up the server's ID": {`0 > initial h 1250; 1 < initial c 60; 30 < initial c 1250;
			30 < handshake c 200; 41 > early s 500; 70 > initial s 1250`, "[40ms]"},
		"the server keeps the client's choice of ID": {`0 > initial s 1250; 1 < initial c 1250; 1 < handshake c 1250;
			2 > initial s 1250; 41 > initial s 1250; 41 > handshake s 100`, "[40ms]"},
		"both flights are answered": {`0 > initial h 1250; 1 < initial c 1250; 1 < handshake c 1250; 301 < initial c 1250;
			301 < handshake c 1250; 401 > initial s 1250; 401 > handshake s 100; 711 > handshake s 60`, "[400ms]"},
		"only the second is": {`0 > initial h 1250; 1 < initial c 1250; 1 < handshake c 1250; 301 < initial c 1250;
			301 < handshake c 1250; 341 > initial s 1250; 341 > handshake s 100; 381 > handshake s 60`, "[]"},
		"the capture began after the hello": {`1 < handshake c 1250; 20 > initial s 1250; 20 > handshake s 100`, "[]"},
		"the server is not seen":            {`0 > initial h 1250; 41 > initial s 1250; 41 > handshake s 100`, "[]"},
	} {
		var capture packettest.Capture
		for line := range strings.SplitSeq(c.transcript, ";") {
			var ms, size int
			var arrow, kind, id string
			if _, err := fmt.Sscan(line, &ms, &arrow, &kind, &id, &size); err != nil {
				t.Fatal(err)
			}
			from := side(count(arrow == "<"))
			data := longPacket(kind, id[0], "cs"[from], size)
			capture.AddDatagram(time.Duration(ms)*time.Millisecond, quicEnds[from], quicEnds[1-from], data, 96)
		}
		var samples []time.Duration
		for _, d := range deltasOf(capture.Frames, nil) {
			if d.HasQUICRTT {
				samples = append(samples, d.QUICRTT)
			}
		}
		if got := fmt.Sprint(samples); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func FuzzQUIC(f *testing.F) {
	f.Add(append(longPacket("initial", 'h', 'c', 60), longPacket("handshake", 's', 'c', 60)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		var capture packettest.Capture
		for cut := range min(len(data), 150) {
			capture.AddDatagram(0, quicEnds[cut%2], quicEnds[1-cut%2], data[:min(len(data), 1400)], 42+cut)
		}
		for _, d := range deltasOf(capture.Frames, nil) {
			if d.HasQUICRTT {
				t.Errorf("a round trip of %v, though no time passed", d.QUICRTT)
			}
		}
	})
}
