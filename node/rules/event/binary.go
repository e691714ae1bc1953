package event

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed says that bytes are not what Append wrote.
var ErrMalformed = errors.New("its events are malformed")

// Append writes the value so that no other of its kind, and no absent one, begins
// with the same bytes.
func (v Value) Append(b []byte) []byte {
	switch v.kind {
	case Null:
		return append(b, 0)
	case Text:
		return append(binary.AppendUvarint(b, uint64(len(v.text))+1), v.text...)
	case Float:
		return binary.LittleEndian.AppendUint64(append(b, 1), v.bits)
	}
	// An int is shifted to leave room for absence. The two that have none take an escape.
	if n := protowire.EncodeZigZag(v.Int()); n < math.MaxUint64-1 {
		return binary.AppendUvarint(b, n+1)
	}
	return binary.AppendVarint(binary.AppendUvarint(b, math.MaxUint64), v.Int())
}

// A Reader takes numbers and values off bytes. After the first fault it gives zeros.
type Reader struct {
	Rest []byte
	Err  error
}

// Number reads a uvarint under a limit.
func (r *Reader) Number(limit uint64) uint64 {
	if n := r.uvarint(); n < limit {
		return n
	}
	r.Fail()
	return 0
}

// Fail marks the bytes as malformed.
func (r *Reader) Fail() { r.Rest, r.Err = nil, ErrMalformed }

// Value undoes Append.
func (r *Reader) Value(kind Kind) Value {
	n := r.uvarint()
	switch {
	case n == 0:
	case kind == Int && n == math.MaxUint64:
		n = r.uvarint()
		if r.Err == nil {
			return IntOf(protowire.DecodeZigZag(n))
		}
	case kind == Int:
		return IntOf(protowire.DecodeZigZag(n - 1))
	case kind == Bool && (n == 1 || n == 3):
		return BoolOf(n == 3)
	case kind == Float && n == 1 && len(r.Rest) >= 8:
		v := FloatOf(math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))))
		if v.kind == Null {
			r.Fail()
		}
		return v
	case kind == Text && n-1 <= uint64(min(len(r.Rest), MaxText)) && utf8.Valid(r.Rest[:n-1]):
		return TextOf(string(r.take(int(n - 1))))
	default:
		r.Fail()
	}
	return Value{}
}

func (r *Reader) uvarint() uint64 {
	n, size := binary.Uvarint(r.Rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.take(size)
	return n
}

func (r *Reader) take(size int) (taken []byte) {
	taken, r.Rest = r.Rest[:size], r.Rest[size:]
	return taken
}
