package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func packed(t testing.TB, plain []byte, newWriter func(io.Writer) io.WriteCloser) []byte {
	var file bytes.Buffer
	w := newWriter(&file)
	_, err := w.Write(plain)
	check(t, errors.Join(err, w.Close()))
	return file.Bytes()
}

func asZstd(t testing.TB, plain []byte) []byte {
	return packed(t, plain, func(file io.Writer) io.WriteCloser {
		w, err := zstd.NewWriter(file, zstd.WithWindowSize(1<<15), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
		check(t, err)
		return w
	})
}

func asLZ4(t testing.TB, plain []byte) []byte {
	return packed(t, plain, func(file io.Writer) io.WriteCloser {
		w := lz4.NewWriter(file)
		check(t, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb)))
		return w
	})
}

var compressors = map[string]func(testing.TB, []byte) []byte{"gzip": gzipped, "zstd": asZstd, "lz4": asLZ4}

func TestCompression(t *testing.T) {
	want := randomFrames(400, 1500)
	plain := asPcapng(t, want)
	for name, compress := range compressors {
		file := compress(t, plain)
		for _, whole := range [][]byte{file, slices.Concat(compress(t, plain[:1000]), compress(t, plain[1000:]))} {
			if got, err := readAll(bytes.NewReader(whole)); !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %d frames that differ, then %v", name, len(got), err)
			}
		}
		if got, err := readAll(bytes.NewReader(file[:len(file)/2])); len(got) < 100 || !errors.Is(err, ErrCutShort) {
			t.Errorf("half of %s: %d frames and %v", name, len(got), err)
		}
		failure := errors.New("the disk is gone")
		_, err := readAll(io.MultiReader(bytes.NewReader(file[:len(file)/2]), iotest.ErrReader(failure)))
		if !errors.Is(err, failure) || strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s from a source that fails: %v", name, err)
		}
		file[len(file)/2]++
		if _, err := readAll(bytes.NewReader(file)); !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("%s with a byte changed: %v", name, err)
		}
	}
	skippable := fields(binary.LittleEndian, uint32(skippableMagic), uint32(4), uint32(0))
	if got, err := readAll(bytes.NewReader(slices.Concat(skippable, asZstd(t, plain)))); !errors.Is(err, io.EOF) || len(got) != len(want) {
		t.Errorf("zstd after a skippable frame: %d frames, then %v", len(got), err)
	}
}

// Each file claims gigabytes, and then goes on for ever.
func TestClaimsCostNoMemory(t *testing.T) {
	le := binary.LittleEndian
	zeros := readerFunc(func(p []byte) (int, error) { clear(p); return len(p), nil })
	for want, file := range map[string][]byte{
		"a frame claims":  fields(le, asPcap(t, nil), [4]uint32{2: 1 << 31, 3: 1 << 31}),
		"a block claims":  fields(le, section(le), [2]uint32{blockPacket, 1<<32 - 4}),
		"zeros stand":     asPcap(t, nil),
		"window is over":  fields(le, uint32(zstdMagic), []byte{0, (31 - 10) << 3}),
		"its zstd window": fields(le, uint32(zstdMagic), []byte{0xe0}, uint64(1<<40)), // a single segment is its own window
		"lz4: ":           fields(le, asLZ4(t, nil)[:7], uint32(1<<31-1)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readAll(io.MultiReader(bytes.NewReader(file), zeros))
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !strings.Contains(err.Error(), want) || spent > 4<<20 {
			t.Errorf("got %q after %d bytes of memory, want %q", err, spent, want)
		}
	}
}

// FuzzCompressed is FuzzReader with seeds for the decompressors.
func FuzzCompressed(f *testing.F) {
	rng, plain := rand.New(rand.NewPCG(2, 2)), asPcapng(f, randomFrames(3, 20))
	for _, file := range [][]byte{gzipped(f, plain), asZstd(f, plain), asLZ4(f, plain)} {
		for range 60 {
			changed := bytes.Clone(file)
			changed[rng.IntN(len(file))] ^= 1 << rng.IntN(8)
			f.Add(changed)
		}
	}
	f.Fuzz(checkAnyFile)
}
