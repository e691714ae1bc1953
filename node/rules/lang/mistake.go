package lang

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// MaxMistakes is the most that Parse reports at once.
const MaxMistakes = 10

// A Mistake is something wrong in a file of rules, with the way to mend it.
type Mistake struct {
	File         string
	Line, Column int // from 1; a column is one character
	Message      string
}

func (m *Mistake) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", m.File, m.Line, m.Column, m.Message)
}

type position struct{ line, column int }

// A report gathers a file's mistakes, one at most from each statement.
type report struct {
	file     string
	mistakes []*Mistake
}

// abandon is the panic by which fail leaves a statement. It never passes try.
type abandon struct{}

// try does the work of one statement, and reports whether that got to its end.
func (r *report) try(work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandon{}) {
			panic(cause)
		}
	}()
	work()
	return true
}

func (r *report) note(at position, format string, args ...any) {
	r.mistakes = append(r.mistakes, &Mistake{r.file, at.line, at.column, fmt.Sprintf(format, args...)})
}

// fail notes a mistake and leaves the statement.
func (r *report) fail(at position, format string, args ...any) {
	r.note(at, format, args...)
	r.skip()
}

// skip leaves a statement that rests on a mistake which is already noted.
func (r *report) skip() { panic(abandon{}) }

// err joins the first mistakes of the file, or is nil.
func (r *report) err() error {
	slices.SortStableFunc(r.mistakes, func(a, b *Mistake) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	var first []error
	for _, m := range r.mistakes[:min(len(r.mistakes), MaxMistakes)] {
		first = append(first, m)
	}
	return errors.Join(first...)
}

func each[From, To any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
