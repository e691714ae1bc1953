package capture

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestStreamMergesInTimeOrder(t *testing.T) {
	frames := randomFrames(7, 30)
	odd := asPcap(t, []Frame{frames[1], frames[3], frames[6]})
	var paths []string
	var size int64
	for _, file := range [][]byte{odd[:len(odd)-1], asPcap(t, nil), gzipped(t, asPcapng(t, []Frame{frames[0], frames[2], frames[4], frames[5]}))} {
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
	check(t, r.Next(&Frame{}))
	go cancel()
	if err := r.Next(&Frame{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}
