package metric

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// maxLine is the most bytes in a line of points, and how many are read at once.
const maxLine = 256 << 10

// ParsePoint reads a key, if the metric has one, and then a number for each of its
// values, with spaces between them. The key may hold spaces itself.
func (m *Metric) ParsePoint(line string) (*treelinev1.Point, error) {
	values := m.Written.GetValues()
	p := &treelinev1.Point{Key: strings.TrimSpace(line), Numbers: make([]float64, len(values))}
	for i := len(values) - 1; i >= 0; i-- {
		rest := strings.TrimRightFunc(p.Key, func(r rune) bool { return !unicode.IsSpace(r) })
		number, err := strconv.ParseFloat(p.Key[len(rest):], 64)
		if err != nil {
			form := strings.TrimSpace(m.Written.GetKey() + " " + strings.Join(values, " "))
			return nil, fmt.Errorf("%.60q does not end in plain numbers like 12 or 0.5; write %s", strings.TrimSpace(line), strings.ToUpper(form))
		}
		p.Key, p.Numbers[i] = strings.TrimSpace(rest), number
	}
	_, err := m.Point(p)
	return p, err
}

// ReadPoints sends a point for each line, in batches that never wait for more
// input. A line that is wrong goes to skip, and the rest still count.
func (m *Metric) ReadPoints(input io.Reader, send func([]*treelinev1.Point) error, skip func(error)) error {
	var batch []*treelinev1.Point
	lines := bufio.NewReaderSize(input, maxLine)
	for number := 1; ; number++ {
		data, end := lines.ReadSlice('\n')
		if errors.Is(end, bufio.ErrBufferFull) {
			skip(fmt.Errorf("line %d is over %d KiB long; give one point on each line", number, maxLine>>10))
			for data = nil; errors.Is(end, bufio.ErrBufferFull); {
				_, end = lines.ReadSlice('\n')
			}
		}
		line := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
		if line != "" && (end == nil || errors.Is(end, io.EOF)) {
			if p, err := m.ParsePoint(line); err != nil {
				skip(fmt.Errorf("line %d: %w", number, err))
			} else {
				batch = append(batch, p)
			}
		}
		ahead, _ := lines.Peek(lines.Buffered()) // it reads nothing
		if len(batch) == api.MaxPoints || len(batch) > 0 && !bytes.Contains(ahead, []byte("\n")) {
			if err := send(batch); err != nil {
				return err
			}
			batch = nil
		}
		if end != nil {
			return either(errors.Is(end, io.EOF), nil, end)
		}
	}
}
