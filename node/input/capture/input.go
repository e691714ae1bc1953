package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/term"
)

// ErrInterrupted tells a user who cancelled the reading of some input.
var ErrInterrupted = errors.New("interrupted before the end of the input")

// Interrupted turns a context's cancellation into ErrInterrupted, and leaves other errors.
func Interrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return ErrInterrupted
	}
	return err
}

// An input is a file or a pipe that counts its bytes and heeds a context.
type input struct {
	ctx    context.Context
	source io.ReadCloser
	name   string
	size   int64 // 0 for a pipe
	read   int64
	cancel context.CancelFunc
}

func openInput(ctx context.Context, path string) (*input, error) {
	name, stat := path, func() (fs.FileInfo, error) { return os.Stat(path) }
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	if path == "-" {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return nil, advise(errors.New("standard input is a terminal"),
				"pipe a capture into it, or name a file")
		}
		name, stat = "standard input", os.Stdin.Stat
		open = func() (io.ReadCloser, error) { return io.NopCloser(os.Stdin), nil }
	}
	info, err := stat()
	if err != nil {
		return nil, unreadable(name, err)
	}
	if info.IsDir() {
		return nil, advise(fmt.Errorf("%s is a folder", name),
			"name the capture files in it")
	}
	in := &input{name: name}
	in.ctx, in.cancel = context.WithCancel(ctx)
	if !info.Mode().IsRegular() {
		in.source = readInBackground(in.ctx, open)
		return in, nil
	}
	in.size = info.Size()
	if in.source, err = open(); err != nil {
		in.cancel()
		return nil, unreadable(name, err)
	}
	return in, nil
}

// readInBackground opens and reads a pipe from a goroutine of its own, because
// neither call can be interrupted. Once ctx is done, that goroutine ends when the
// pipe's writer next writes or closes.
func readInBackground(ctx context.Context, open func() (io.ReadCloser, error)) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		source, err := open()
		if err == nil {
			defer source.Close()
			_, err = io.Copy(w, source)
		}
		w.CloseWithError(err)
	}()
	return r
}

func (in *input) Read(p []byte) (int, error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := in.source.Read(p)
	in.read += int64(n)
	if err != nil {
		err = cmp.Or(in.ctx.Err(), err)
	}
	return n, err
}

func (in *input) close() {
	in.cancel()
	in.source.Close() // nothing was written, so nothing can be lost
}

func unreadable(name string, err error) error {
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		err = system.Err
	}
	return advise(fmt.Errorf("cannot read %s: %w", name, err),
		"check the path and its permissions")
}
