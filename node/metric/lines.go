package metric

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// maxLine is the most bytes in a line of points, and how many are read at once.
const maxLine = 256 << 10

var (
	// endsInNumber finds a key whose last word could be the start of the number after it.
	endsInNumber = regexp.MustCompile(`[\s,;][\d.]*\d$`)
	// thinGroups finds thousands that are set apart by a no-break or thin space.
	thinGroups = regexp.MustCompile(`\d[\x{a0}\x{2009}\x{202f}]\d{3}$`)
	quotedCell = regexp.MustCompile(`^"((?:[^"]|"")*)"$`)
)

func isSeparator(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }

// ParsePoint reads a key, if the metric has one, and then a number for each of its
// values, with spaces, commas or semicolons between them. The key may hold those
// itself, and any of them may be in double quotes.
func (m *Metric) ParsePoint(line string) (*treelinev1.Point, error) {
	values := m.Written.GetValues()
	line = strings.TrimSpace(line)
	p := &treelinev1.Point{Numbers: make([]float64, len(values))}
	rest := strings.TrimRightFunc(line, isSeparator)
	var gaps []string
	for i := len(values) - 1; i >= 0; i-- {
		before := strings.TrimRightFunc(rest, func(r rune) bool { return !isSeparator(r) })
		number, err := strconv.ParseFloat(unquote(rest[len(before):]), 64)
		if err != nil {
			form := strings.ToUpper(strings.TrimSpace(m.Written.GetKey() + " " + strings.Join(values, " ")))
			return nil, fmt.Errorf("%.60q does not end in plain numbers like 12 or 0.5; write %s", line, form)
		}
		rest, p.Numbers[i] = strings.TrimRightFunc(before, isSeparator), number
		if rest != "" {
			gaps = append(gaps, before[len(rest):])
		}
	}
	if splitsNumber(rest, gaps, m.Kind == aggregate.Keyed) || thinGroups.MatchString(line) {
		return nil, fmt.Errorf("%.60q may hold a number like 1,500 or 1,5; write that as 1500 or 1.5, "+
			"and put a key that ends in a number in double quotes", line)
	}
	p.Key = unquote(rest)
	if len(gaps) > 0 && p.Key == rest && hasMoreColumns(rest, gaps[len(gaps)-1]) {
		return nil, fmt.Errorf("%.60q has more columns than a key and its numbers; put such a key in double quotes", line)
	}
	_, err := m.Point(p)
	return p, err
}

// splitsNumber reports whether a bare comma among the gaps may have been part of a
// number: the line has other gaps too, or something that looks like a number to spare.
func splitsNumber(key string, gaps []string, keyed bool) bool {
	if !slices.Contains(gaps, ",") {
		return false
	}
	mixed := slices.ContainsFunc(gaps, func(gap string) bool { return gap != "," })
	return mixed || endsInNumber.MatchString(key) || !keyed && key != ""
}

// hasMoreColumns reports whether a key holds the comma or semicolon that follows it.
func hasMoreColumns(key, gap string) bool {
	return strings.ContainsAny(key, strings.Join(strings.Fields(gap), ""))
}

func unquote(cell string) string {
	if match := quotedCell.FindStringSubmatch(cell); match != nil {
		return strings.TrimSpace(strings.ReplaceAll(match[1], `""`, `"`))
	}
	return cell
}

// ReadPoints sends a point for each line, in batches that never wait for more
// input. A line that is wrong goes to skip, and the rest still count.
func (m *Metric) ReadPoints(input io.Reader, send func([]*treelinev1.Point) error, skip func(error)) error {
	var batch []*treelinev1.Point
	lines := inUTF8(bufio.NewReaderSize(input, maxLine))
	for number := 1; ; number++ {
		data, end := lines.ReadSlice('\n')
		if errors.Is(end, bufio.ErrBufferFull) {
			skip(fmt.Errorf("line %d is over %d KiB long; give one point on each line", number, maxLine>>10))
			for data = nil; errors.Is(end, bufio.ErrBufferFull); {
				_, end = lines.ReadSlice('\n')
			}
		}
		if end != nil && !errors.Is(end, io.EOF) {
			data = nil // it is cut short
		}
		text := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
		for i, line := range strings.Split(text, "\r") { // a CR alone ends a line too
			number += min(i, 1)
			if strings.TrimFunc(line, isSeparator) == "" {
				continue
			}
			if p, err := m.ParsePoint(line); err != nil {
				skip(fmt.Errorf("line %d: %w", number, err))
			} else {
				batch = append(batch, p)
			}
		}
		ahead, _ := lines.Peek(lines.Buffered()) // it reads nothing
		if len(batch) >= api.MaxPoints || !bytes.Contains(ahead, []byte("\n")) {
			for points := range slices.Chunk(batch, api.MaxPoints) {
				if err := send(points); err != nil {
					return err
				}
			}
			batch = nil
		}
		if end != nil {
			return either(errors.Is(end, io.EOF), nil, end)
		}
	}
}

// inUTF8 decodes UTF-16. Other input goes around the decoder, which would hold a short first line back.
func inUTF8(input *bufio.Reader) *bufio.Reader {
	first, _ := input.Peek(1) // a reader that has failed fails again
	if len(first) == 0 || first[0] < 0xfe {
		return input
	}
	return bufio.NewReaderSize(transform.NewReader(input, encoding.BOMOverride(transform.Nop)), maxLine)
}
