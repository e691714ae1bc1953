package capture

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/treeline-net/treeline/node/site/packet"
)

// A Reader yields the frames of one capture, in the order of the file.
type Reader struct {
	name   string
	format format
	input  *input // nil if the caller owns the stream
	frames uint64
	large  bool // its decompressor may hold megabytes
}

type format interface {
	next(*packet.Frame) error
	flaws() Flaws
}

// Open opens a capture file, or standard input if path is "-".
func Open(path string) (*Reader, error) { return OpenContext(context.Background(), path) }

// OpenContext is Open for a reader that stops waiting, with the context's
// error, once ctx is done.
func OpenContext(ctx context.Context, path string) (*Reader, error) {
	in, err := openInput(ctx, path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(in, in.name)
	if err != nil {
		in.close()
		return nil, err
	}
	r.input = in
	return r, nil
}

// NewReader reads a capture from r, starting with its header. Errors use the name.
func NewReader(r io.Reader, name string) (*Reader, error) {
	reader := &Reader{name: name}
	err := reader.open(r)
	switch {
	case errors.Is(err, io.EOF):
		err = errEmpty
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errNoHeader
	}
	if err != nil {
		return nil, reader.explain(err)
	}
	return reader, nil
}

func (r *Reader) open(source io.Reader) error {
	in := &buffer{source: source}
	if err := in.need(4); err != nil {
		return err
	}
	plain, err := decompress(in)
	if err == nil && plain != nil {
		in, r.large = &buffer{source: plain}, plain.large
		err = in.need(4)
	}
	switch {
	case err != nil:
	case binary.BigEndian.Uint32(in.unread) == blockSection:
		r.format, err = openPcapng(in)
	default:
		r.format, err = openPcap(in)
	}
	return err
}

// Next reads one frame, and waits for no byte beyond it. f.Data is valid until
// the next call. The error is io.EOF at a clean end, and matches ErrCutShort
// at an end inside a record.
func (r *Reader) Next(f *packet.Frame) error {
	if err := r.format.next(f); err != nil {
		return r.explain(err)
	}
	r.frames++
	return nil
}

// Flaws covers the frames read so far.
func (r *Reader) Flaws() Flaws { return r.format.flaws() }

// Close releases the file, and makes a Next that is waiting for it return. It
// leaves open a stream that was given to NewReader.
func (r *Reader) Close() error {
	if r.input != nil {
		r.input.close()
	}
	return nil
}

// explain makes err a line for a person: the file, the cause and the way out.
func (r *Reader) explain(err error) error {
	var (
		field  damage
		system *fs.PathError
	)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%s is %w after frame %d", r.name, ErrCutShort, r.frames)
	case errors.As(err, &field):
		return advise(fmt.Errorf("%s is damaged after frame %d: %w", r.name, r.frames, err),
			"copy or capture it again")
	case errors.As(err, &system):
		return unreadable(r.name, system)
	}
	return fmt.Errorf("%s: %w", r.name, err)
}

// Progress returns the bytes read so far and the file's size, as it is stored.
// The size is 0 if it cannot be known.
func (r *Reader) Progress() (read, size int64) {
	if r.input == nil {
		return 0, 0
	}
	return r.input.read, r.input.size
}
