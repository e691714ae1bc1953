package event

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
)

var edgeValues = map[Kind][]Value{
	Int:   {{}, IntOf(0), IntOf(-1), IntOf(63), IntOf(64), IntOf(math.MaxInt64 - 1), IntOf(math.MaxInt64), IntOf(math.MinInt64 + 1), IntOf(math.MinInt64)},
	Float: {{}, FloatOf(0), FloatOf(-0.1), FloatOf(math.MaxFloat64), FloatOf(math.SmallestNonzeroFloat64)},
	Text:  {{}, TextOf(""), TextOf("\x00"), TextOf("長岡"), TextOf(strings.Repeat("x", MaxText))},
	Bool:  {{}, BoolOf(false), BoolOf(true)},
}

func TestValuesReadBackWholeOrNotAtAll(t *testing.T) {
	for kind, values := range edgeValues {
		for _, v := range values {
			written := v.Append(nil)
			r := Reader{Rest: append(bytes.Clone(written), 7)}
			if got := r.Value(kind); got != v || r.Number(8) != 7 || r.Err != nil || len(r.Rest) > 0 {
				t.Errorf("%v reads back as %v, with %+v", v, got, r)
			}
			for size := range written {
				r := Reader{Rest: written[:size]}
				if got := r.Value(kind); got != (Value{}) || r.Err == nil {
					t.Errorf("%d bytes of %v read as %v, with the error %v", size, v, got, r.Err)
				}
			}
		}
	}
}

func TestMalformedValuesAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		kind  Kind
		bytes []byte
	}{
		"a third bool":        {Bool, []byte{2}},
		"a float's mark":      {Float, []byte{2, 0, 0, 0, 0, 0, 0, 0, 0}},
		"an infinite float":   {Float, []byte{1, 0, 0, 0, 0, 0, 0, 0xf0, 0x7f}},
		"a text too long":     {Text, TextOf(strings.Repeat("x", MaxText+1)).Append(nil)},
		"a text not in UTF-8": {Text, TextOf("\xff").Append(nil)},
		"an int of 65 bits":   {Int, append(bytes.Repeat([]byte{0xff}, 9), 2)},
	} {
		r := Reader{Rest: append(c.bytes, 1)}
		if got := r.Value(c.kind); got != (Value{}) || !errors.Is(r.Err, ErrMalformed) || r.Number(2) != 0 {
			t.Errorf("%s reads as %v, with %+v", name, got, r)
		}
	}
	if r := (Reader{Rest: []byte{8}}); r.Number(8) != 0 || r.Err == nil {
		t.Error("it took a number at its limit")
	}
}

func TestEqualFloatsAreOneValue(t *testing.T) {
	if FloatOf(math.Copysign(0, -1)) != FloatOf(0) || FloatOf(math.NaN()) != (Value{}) || FloatOf(math.Inf(-1)) != (Value{}) {
		t.Error("-0 must be 0, and what is not finite must be absent")
	}
}

func FuzzValue(f *testing.F) {
	for kind, values := range edgeValues {
		for _, v := range values {
			f.Add(uint8(kind-Int), v.Append(nil))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		kind, r := Int+Kind(which%4), Reader{Rest: data}
		v := r.Value(kind)
		if v != (Value{}) && (v.Kind() != kind || r.Err != nil) {
			t.Fatalf("for a %v it read %v, with the error %v", kind, v, r.Err)
		}
		again := Reader{Rest: v.Append(nil)}
		if got := again.Value(kind); got != v || again.Err != nil || len(again.Rest) > 0 {
			t.Fatalf("%v reads back as %v, with %+v", v, got, again)
		}
	})
}
