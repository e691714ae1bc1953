package capture

import (
	"encoding/binary"
	"errors"
	"io"
)

// readSize keeps the buffer in the processor's cache and system calls rare.
const readSize = 128 << 10

// A buffer lends out the next bytes of a stream. Unlike a bufio.Reader, it
// grows to hold a large record only when it meets one.
type buffer struct {
	source io.Reader
	memory []byte
	unread []byte // a part of memory
}

// need makes unread at least n bytes long, waiting for no more than that. It
// returns io.EOF if the stream ended with nothing unread, and
// io.ErrUnexpectedEOF if it ended with too little.
func (b *buffer) need(n int) error {
	if len(b.unread) >= n {
		return nil
	}
	return b.fill(n)
}

func (b *buffer) fill(n int) error {
	if n > len(b.memory) {
		b.memory = make([]byte, n+readSize)
	}
	held := copy(b.memory, b.unread)
	read, err := io.ReadAtLeast(b.source, b.memory[held:], n-held)
	b.unread = b.memory[:held+read]
	if held > 0 && errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// take consumes n bytes that need has secured. They stay valid until the next need.
func (b *buffer) take(n int) []byte {
	taken := b.unread[:n:n]
	b.unread = b.unread[n:]
	return taken
}

// A byteOrder is that of the machine that wrote a capture. It is a concrete
// type, where binary.ByteOrder would cost a call for each field.
type byteOrder struct{ big bool }

func (o byteOrder) uint16(b []byte) uint16 {
	if o.big {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (o byteOrder) uint32(b []byte) uint32 {
	if o.big {
		return binary.BigEndian.Uint32(b)
	}
	return binary.LittleEndian.Uint32(b)
}

func (o byteOrder) uint64(b []byte) uint64 {
	if o.big {
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}
