package capture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxWindow is the most memory that a zstd file may ask for. It is also what
// the zstd command allows unless it is told otherwise. The other formats bound
// themselves: gzip at 32 KiB, and lz4 at blocks of 8 MiB.
const maxWindow = 128 << 20

// The first four bytes, as a little-endian number.
const (
	gzipMagic      = 0x8b1f // two bytes only
	zstdMagic      = 0xfd2fb528
	skippableMagic = 0x184d2a50 // with any last digit; parallel zstd begins so
	lz4Magic       = 0x184d2204
	lz4LegacyMagic = 0x184c2102
)

var errWindow = advise(fmt.Errorf("its zstd window is over the limit of %d MiB", maxWindow>>20),
	"pipe it in from zstd -dc --long=31")

// A decompressor tells the faults of compressed data from those of its source.
type decompressor struct {
	plain  io.Reader
	source watched
	large  bool // it may hold megabytes
}

// decompress returns nil if the stream, of which four bytes are in the buffer,
// is not compressed. No decompressor starts a goroutine, so none needs closing.
func decompress(in *buffer) (*decompressor, error) {
	d := &decompressor{source: watched{Reader: io.MultiReader(bytes.NewReader(in.unread), in.source)}}
	var err error
	switch magic := binary.LittleEndian.Uint32(in.unread); {
	case uint16(magic) == gzipMagic:
		d.plain, err = gzip.NewReader(&d.source)
	case magic == zstdMagic || magic&^0xf == skippableMagic:
		d.large = true
		d.plain, err = zstd.NewReader(&d.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow))
	case magic == lz4Magic || magic == lz4LegacyMagic:
		d.plain, d.large = lz4.NewReader(&d.source), true
	default:
		return nil, nil
	}
	return d, d.blame(err)
}

func (d *decompressor) Read(p []byte) (int, error) {
	n, err := d.plain.Read(p)
	return n, d.blame(err)
}

func (d *decompressor) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case d.source.failure != nil:
		return d.source.failure
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errWindow
	}
	return damage(err.Error())
}

// A watched reader remembers why it failed.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}
