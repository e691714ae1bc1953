package scenario

import (
	"errors"
	"fmt"
	"time"

	"github.com/treeline-net/treeline/node/config/units"
)

// Figures that a file gives with a unit.
type (
	// A Duration is written like 90s, 2m or 250ms.
	Duration time.Duration
	// A Share is written like 30% or 0.3.
	Share float64
	// A Size is bytes, written like 200 kB.
	Size float64
	// A Speed is bytes a second, written like 1 MB/s.
	Speed float64
	// A Bandwidth is bits a second, written like 10 Mbit/s.
	Bandwidth float64
)

// Seconds rounds down.
func (d Duration) Seconds() int { return int(time.Duration(d) / time.Second) }

func (d Duration) String() string { return time.Duration(d).String() }

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(text []byte) error {
	return readFigure(d, text, units.Duration, "duration", "90s, 2m or 250ms")
}

// UnmarshalText reads a share.
func (s *Share) UnmarshalText(text []byte) error {
	return readFigure(s, text, shareOfAll, "share from 0% to 100%", "30% or 0.3")
}

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	return readFigure(s, text, units.Size, "size", "200 kB")
}

// UnmarshalText reads a speed.
func (s *Speed) UnmarshalText(text []byte) error {
	return readFigure(s, text, units.ByteRate, "speed", "1 MB/s or 8 Mbit/s")
}

// UnmarshalText reads a bandwidth.
func (b *Bandwidth) UnmarshalText(text []byte) error {
	return readFigure(b, text, units.BitRate, "bandwidth in bits", "10 Mbit/s")
}

func readFigure[T, V ~int64 | ~float64](into *T, text []byte, parse func(string) (V, error), what, like string) error {
	value, err := parse(string(text))
	if err != nil {
		return fmt.Errorf("%q is no %s; write it like %s", text, what, like)
	}
	*into = T(value)
	return nil
}

// shareOfAll is a share of something that has no more than its whole.
func shareOfAll(text string) (float64, error) {
	share, err := units.Share(text)
	if share < 0 || share > 1 {
		return 0, errors.New("a share is from 0% to 100%")
	}
	return share, err
}
