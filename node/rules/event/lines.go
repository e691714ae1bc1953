package event

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// MaxLine is the longest line of events, in bytes. The largest event fits with all its text escaped.
const MaxLine = 256 << 10

// EachLine calls visit with each line that is not blank, as soon as it has come,
// and with its number. It stops at the first error, and puts the name and that
// number before it. The line is only valid during the call.
func EachLine(name string, r io.Reader, visit func(number int, line []byte) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, MaxLine+len("\r\n"))
	lines.Split(spelling.ScanLines)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := visit(number, lines.Bytes()); err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than %d KiB; write one event on each line", name, number, MaxLine>>10)
	}
	return lines.Err()
}

// ReadJSON calls visit with what Parse makes of each line, as EachLine does.
func ReadJSON(name string, r io.Reader, types []*Type, visit func(*Event) error) error {
	return EachLine(name, r, func(_ int, line []byte) error {
		ev, err := Parse(types, line)
		if err != nil {
			return err
		}
		return visit(&ev)
	})
}
