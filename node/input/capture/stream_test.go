package capture

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/site/packet"
)

func TestStreamMergesInTimeOrder(t *testing.T) {
	frames := randomFrames(7, 30)
	odd := asPcap(t, []packet.Frame{frames[1], frames[3], frames[6]})
	var paths []string
	var size int64
	for _, file := range [][]byte{odd[:len(odd)-1], asPcap(t, nil), gzipped(t, asPcapng(t, []packet.Frame{frames[0], frames[2], frames[4], frames[5]}))} {
		path := filepath.Join(t.TempDir(), "x")
		check(t, os.WriteFile(path, file, 0o600))
		paths, size = append(paths, path), size+int64(len(file))
	}
	s, err := OpenStream(t.Context(), paths)
	check(t, err)
	defer s.Close()
	for i, want := range frames[:6] {
		got, err := s.Next()
		check(t, err)
		if got.Time != want.Time || !slices.Equal(got.Data, want.Data) {
			t.Fatalf("frame %d is %v, want %v", i, got, want)
		}
	}
	if _, err := s.Next(); !errors.Is(err, io.EOF) || len(s.CutShort()) != 1 {
		t.Errorf("ended with %v and %v, want EOF and one cut", err, s.CutShort())
	}
	if read, total := s.Progress(); read != size || total != size {
		t.Errorf("progress is %d of %d, want all of %d", read, total, size)
	}
}

func TestCancelEndsTheWaitForASilentPipe(t *testing.T) {
	pipe, w, err := os.Pipe()
	check(t, err)
	defer w.Close()
	stdin := os.Stdin
	os.Stdin = pipe
	defer func() { os.Stdin = stdin }()
	_, err = w.Write(asPcap(t, randomFrames(1, 30)))
	check(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	r, err := OpenContext(ctx, "-")
	check(t, err)
	defer r.Close()
	check(t, r.Next(&packet.Frame{}))
	go cancel()
	if err := r.Next(&packet.Frame{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestOnlyFilesThatOverlapAreOpen(t *testing.T) {
	frames, folder := randomFrames(2*(maxLarge+1), 30), t.TempDir()
	write := func(pick func(file int) []packet.Frame) (paths []string) {
		for file := maxLarge; file >= 0; file-- {
			paths = append(paths, filepath.Join(folder, strconv.Itoa(file)))
			check(t, os.WriteFile(paths[len(paths)-1], asLZ4(t, asPcap(t, pick(file))), 0o600))
		}
		return paths
	}
	rotated, err := OpenStream(t.Context(), write(func(file int) []packet.Frame { return frames[2*file:][:2] }))
	check(t, err)
	defer rotated.Close()
	for i, want := range frames {
		if got, err := rotated.Next(); err != nil || !slices.Equal(got.Data, want.Data) || len(rotated.reading) != 1 {
			t.Fatalf("frame %d is %v and %v with %d files open, want %v", i, got, err, len(rotated.reading), want)
		}
	}

	overlapping, err := OpenStream(t.Context(), write(func(file int) []packet.Frame { return []packet.Frame{frames[file], frames[len(frames)-1]} }))
	check(t, err)
	defer overlapping.Close()
	for err == nil {
		_, err = overlapping.Next()
	}
	if !strings.Contains(err.Error(), "overlaps in time") {
		t.Errorf("got %v, want the limit", err)
	}
}

func TestFlawsAddUpOverSectionsAndFiles(t *testing.T) {
	le := binary.LittleEndian
	count := func(code uint16, n uint64) []byte { return fields(le, code, uint16(8), n) }
	opening := slices.Concat(section(le), block(le, blockInterface, [2]uint32{1, 0}))
	path := filepath.Join(t.TempDir(), "x")
	check(t, os.WriteFile(path, slices.Concat(
		opening,
		block(le, blockPacket, [5]uint32{2: 7e6, 3: 1, 4: 1}, [4]byte{}, count(optionDropCount, 2)),
		block(le, blockStatistics, [3]uint32{}, count(optionInterfaceDrops, 1)),
		block(le, blockStatistics, [3]uint32{}, count(optionInterfaceDrops, 3), count(optionSystemDrops, 4)),
		opening,
		block(le, blockPacket, [5]uint32{1: 1 << 31}, count(optionDropCount, 10)),
	), 0o600))
	s, err := OpenStream(t.Context(), []string{path, path})
	check(t, err)
	defer s.Close()
	for f, err := s.Next(); !errors.Is(err, io.EOF); f, err = s.Next() {
		if check(t, err); f.Time != 7e9 {
			t.Errorf("a frame at %d, want the one real date", f.Time)
		}
	}
	if got, want := s.Flaws(), (Flaws{Drops{2 * 17, true}, 2}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
