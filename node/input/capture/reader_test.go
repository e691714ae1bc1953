package capture

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/treeline-net/treeline/node/site/packet"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomFrames have whole microseconds, which every format can hold.
func randomFrames(n, longest int) []packet.Frame {
	source := rand.NewChaCha8([32]byte{})
	rng, frames := rand.New(source), make([]packet.Frame, n)
	for i := range frames {
		data := make([]byte, 1+rng.IntN(longest))
		_, _ = source.Read(data)
		frames[i] = packet.Frame{Time: 1.7e18 + int64(i)*1_234_000, Link: packet.LinkEthernet, Data: data}
		frames[i].Length = len(data) + rng.IntN(3)
	}
	return frames
}

type packetWriter interface {
	WritePacket(gopacket.CaptureInfo, []byte) error
}

func writeAll(t testing.TB, w packetWriter, frames []packet.Frame) {
	for _, f := range frames {
		check(t, w.WritePacket(gopacket.CaptureInfo{Timestamp: time.Unix(0, f.Time), CaptureLength: len(f.Data), Length: f.Length}, f.Data))
	}
}

func pcapWith(newWriter func(io.Writer) *pcapgo.Writer) func(testing.TB, []packet.Frame) []byte {
	return func(t testing.TB, frames []packet.Frame) []byte {
		var file bytes.Buffer
		w := newWriter(&file)
		check(t, w.WriteFileHeader(1<<18, layers.LinkTypeEthernet))
		writeAll(t, w, frames)
		return file.Bytes()
	}
}

var asPcap = pcapWith(pcapgo.NewWriter)

func asPcapng(t testing.TB, frames []packet.Frame) []byte {
	var file bytes.Buffer
	w, err := pcapgo.NewNgWriter(&file, layers.LinkTypeEthernet)
	check(t, err)
	writeAll(t, w, frames)
	check(t, w.Flush())
	return file.Bytes()
}

func gzipped(t testing.TB, plain []byte) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := w.Write(plain)
	check(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

// fields encodes values in a byte order.
func fields(order binary.ByteOrder, values ...any) (b []byte) {
	for _, v := range values {
		b, _ = binary.Append(b, order, v)
	}
	return b
}

func block(order binary.ByteOrder, kind uint32, values ...any) []byte {
	body := fields(order, values...)
	size := uint32(len(body) + blockOverhead)
	return fields(order, kind, size, body, size)
}

func section(order binary.ByteOrder) []byte {
	return block(order, blockSection, uint32(byteOrderMagic), uint16(1), uint16(0), int64(-1))
}

func readAll(source io.Reader) (frames []packet.Frame, err error) {
	r, err := NewReader(source, "x.pcap")
	for err == nil {
		var f packet.Frame
		if err = r.Next(&f); err == nil {
			f.Data = bytes.Clone(f.Data)
			frames = append(frames, f)
		}
	}
	return frames, err
}

func TestReadsWhatGopacketWrites(t *testing.T) {
	want := append(randomFrames(300, 1500), randomFrames(4, 4*readSize)...)
	for name, plain := range map[string][]byte{
		"pcap": asPcap(t, want), "nanosecond pcap": pcapWith(pcapgo.NewWriterNanos)(t, want), "pcapng": asPcapng(t, want),
	} {
		for _, file := range [][]byte{plain, gzipped(t, plain)} {
			got, err := readAll(iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(file))))
			if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
				t.Errorf("%s of %d bytes: %d frames that differ, then %v", name, len(file), len(got), err)
			}
		}
	}
}

func TestJoinedPcapFiles(t *testing.T) {
	want := randomFrames(20, 100)
	got, err := readAll(bytes.NewReader(slices.Concat(
		asPcap(t, want[:10]), asPcap(t, nil), pcapWith(pcapgo.NewWriterNanos)(t, want[10:]), asPcap(t, nil),
	)))
	if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
		t.Errorf("%d frames that differ, then %v", len(got), err)
	}
}

func TestByteOrdersSectionsAndResolutions(t *testing.T) {
	be, le, data := binary.BigEndian, binary.LittleEndian, []byte("abcd")
	for name, c := range map[string]struct {
		file []byte
		want []packet.Frame
	}{
		"big-endian pcap of raw IPv4": {
			fields(be, uint32(pcapNanoseconds), [4]uint32{}, uint32(228), [4]uint32{7, 9, 4, 60}, data),
			[]packet.Frame{{Time: 7e9 + 9, Link: packet.LinkRaw, Data: data, Length: 60}},
		},
		"pcapng": {
			slices.Concat(
				section(be),
				block(be, blockInterface, uint16(105), uint16(0), uint32(0)),
				block(be, blockInterface, uint16(113), uint16(0), uint32(0),
					uint16(optionResolution), uint16(1), []byte{0x80 | 10, 0, 0, 0}, uint16(optionOffset), uint16(8), int64(100)),
				block(be, 0xbad, data),
				block(be, blockPacket, [5]uint32{0, 0, 5, 4, 4}, data),
				block(be, blockPacket, [5]uint32{1, 0, 1536, 4, 60}, data),
				section(le),
				block(le, blockInterface, uint16(1), uint16(0), uint32(3)),
				block(le, blockSimplePacket, uint32(60), data),
				block(le, blockObsoletePacket, uint16(0), uint16(9), [4]uint32{0, 2e6, 4, 4}, data),
			),
			[]packet.Frame{
				{Time: 5000, Link: 105, Data: data, Length: 4},
				{Time: 101.5e9, Link: packet.LinkCooked, Data: data, Length: 60},
				{Time: 101.5e9, Link: packet.LinkEthernet, Data: data[:3], Length: 60},
				{Time: 2e9, Link: packet.LinkEthernet, Data: data, Length: 4},
			},
		},
	} {
		if got, err := readAll(bytes.NewReader(c.file)); !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, then %v; want %v", name, got, err, c.want)
		}
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	frames := randomFrames(4, 30)
	for _, encode := range []func(testing.TB, []packet.Frame) []byte{asPcap, asPcapng} {
		file, whole := encode(t, frames), 0
		for size := len(encode(t, nil)); size <= len(file); size++ {
			want := ErrCutShort
			if whole < len(frames) && size == len(encode(t, frames[:whole+1])) {
				whole++
			}
			if size == len(encode(t, frames[:whole])) {
				want = io.EOF
			}
			if got, err := readAll(bytes.NewReader(file[:size])); len(got) != whole || !errors.Is(err, want) {
				t.Fatalf("%d of %d bytes: %d frames and %v, want %d and %v", size, len(file), len(got), err, whole, want)
			}
		}
	}
	file := gzipped(t, asPcap(t, randomFrames(300, 1500)))
	if got, err := readAll(bytes.NewReader(file[:len(file)/2])); len(got) < 100 || !errors.Is(err, ErrCutShort) {
		t.Errorf("half a gzip file: %d frames and %v", len(got), err)
	}
}

func TestRefusals(t *testing.T) {
	le := binary.LittleEndian
	ethernet := slices.Concat(section(le), block(le, blockInterface, [2]uint32{1, 0}))
	badSum := gzipped(t, asPcap(t, randomFrames(2, 30)))
	badSum[len(badSum)-5]++
	for want, file := range map[string][]byte{
		"is empty":                  nil,
		"not a pcap or pcapng":      []byte("time,bytes\n"),
		"inside its file header":    asPcap(t, nil)[:10],
		"unknown link type 105":     fields(le, uint32(pcapMicroseconds), [5]uint32{4: 105}),
		"unknown link type 127":     slices.Concat(section(le), block(le, blockInterface, [2]uint32{127, 0}), block(le, blockPacket, [5]uint32{})),
		"frame claims 4294967295":   fields(le, asPcap(t, nil), [4]uint32{2: 1<<32 - 1}),
		"block claims 2147483648":   fields(le, ethernet, [3]uint32{blockPacket, 1 << 31}),
		"block claims 0":            fields(le, ethernet, [3]uint32{}),
		"lengths of a block differ": fields(le, ethernet, [3]uint32{9, 12, 16}),
		"runs past its block":       slices.Concat(ethernet, block(le, blockPacket, [5]uint32{3: 4})),
		"names interface 1":         slices.Concat(ethernet, block(le, blockPacket, [5]uint32{1})),
		"of 60 that were sent":      fields(le, asPcap(t, nil), [4]uint32{2: 1<<16 + 60, 3: 60}),
		"zeros stand in place":      fields(le, asPcap(t, nil), [4]uint32{}),
		"invalid checksum":          badSum,
	} {
		_, err := readAll(bytes.NewReader(file))
		if text := err.Error(); !strings.Contains(text, want) || !strings.HasPrefix(text, "x.pcap") || !strings.Contains(text, "; ") {
			t.Errorf("got %q, want the file, %q and a way out", text, want)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestWaitsForNoByteBeyondTheFrame(t *testing.T) {
	for _, file := range [][]byte{asPcap(t, randomFrames(1, 60)), asPcapng(t, randomFrames(1, 60))} {
		r, err := NewReader(io.MultiReader(iotest.OneByteReader(bytes.NewReader(file)), readerFunc(func([]byte) (int, error) {
			t.Error("a live pipe would have blocked")
			return 0, io.EOF
		})), "pipe")
		check(t, err)
		check(t, r.Next(&packet.Frame{}))
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	for _, file := range [][]byte{asPcap(t, randomFrames(1001, 200)), asPcapng(t, randomFrames(1001, 200))} {
		r, err := NewReader(bytes.NewReader(file), "x")
		check(t, err)
		var f packet.Frame
		if n := testing.AllocsPerRun(1000, func() { check(t, r.Next(&f)) }); n != 0 {
			t.Errorf("%v allocations for each frame", n)
		}
	}
}

// FuzzReader's seeds, which every test run takes, are files with bytes changed at random.
func FuzzReader(f *testing.F) {
	rng, frames := rand.New(rand.NewPCG(1, 1)), randomFrames(3, 20)
	for _, file := range [][]byte{asPcap(f, frames), asPcapng(f, frames)} {
		for range 200 {
			changed := bytes.Clone(file)
			changed[rng.IntN(len(file))] = byte(rng.Uint32() >> rng.IntN(32))
			f.Add(changed)
		}
	}
	f.Fuzz(checkAnyFile)
}

func checkAnyFile(t *testing.T, file []byte) {
	frames, err := readAll(bytes.NewReader(file))
	for _, f := range frames {
		if f.Time < 0 || f.Length < len(f.Data) {
			t.Errorf("an impossible frame: %+v", f)
		}
	}
	if strings.Contains(err.Error(), "\n") {
		t.Errorf("more than a line: %q", err)
	}
}
