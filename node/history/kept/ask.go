package kept

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/history/kept/scan"
)

// An Answer is one site's, to a question.
type Answer struct {
	partial.Result
	Gaps []Gap // in order of time, and apart
	// Lag is how many seconds after their traffic the site's flow records have come, at most.
	Lag int64
}

// Progress is told how much of a question's work is done, and how much there is. It may be nil.
type Progress func(done, total int64)

// Ask answers a question from the files in a data folder. A node may be running on it,
// whose last seconds are then not among them.
func Ask(ctx context.Context, data string, q *scan.Question, progress Progress) (*Answer, error) {
	folder := folderIn(data)
	answer, err := ask(ctx, q, progress, func() (*reading, error) {
		files, _, err := list(folder)
		return &reading{folder: folder, files: files}, err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no kept flows; name a node's --data folder, or one from analyze --keep", data)
	}
	return answer, err
}

// SpanOf gives the time that the flows in a data folder span. It is the zero Span if there are none.
func SpanOf(data string) (all Span) {
	files, _, _ := list(folderIn(data)) // whoever reads the folder says what is wrong with it
	for _, f := range files {
		all = all.join(f.Span)
	}
	return all
}

// folderIn also takes the folder of flows for the data folder that it is in.
func folderIn(data string) string {
	folder := filepath.Join(data, FolderName)
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) && filepath.Base(data) == FolderName {
		return data
	}
	return folder
}

const (
	// pinned is how many of a period's newest files are opened at once. Merges replace those all the time.
	pinned = 128
	// tries is how often a question starts, if files that it has yet to read are replaced.
	tries = 4
)

var errReplaced = errors.New("a file has been replaced")

func ask(ctx context.Context, q *scan.Question, progress Progress, begin func() (*reading, error)) (*Answer, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		r, err := begin()
		if err != nil {
			return nil, err
		}
		r.question, r.progress, r.lastTry = q, progress, try == tries
		answer, err := r.answer(ctx)
		if !errors.Is(err, errReplaced) {
			return answer, err
		}
	}
}

// A reading answers one question from what a folder held at one moment.
type reading struct {
	folder  string
	files   []file
	seconds []*second        // those in no file yet
	mask    mask.Mask        // the site's own, whatever the question expects
	failed  func(*fileError) // hears of files that cannot be read; it may be nil

	question *scan.Question
	progress Progress
	lastTry  bool

	wanted  []file // those of the period
	handles map[string]*os.File
	noted   map[string]bool // the files whose notes it has
	notes   notes
	reader  rows.Reader
	masked  rows.Masked
	done    int64
}

func (r *reading) answer(ctx context.Context) (*Answer, error) {
	q := r.question
	period := Span{q.Since, q.Until}
	r.pin(period)
	defer func() {
		for _, handle := range r.handles {
			_ = handle.Close() // it was only read
		}
	}()
	result, err := scan.Run(ctx, q, r.pages)
	if err != nil {
		return nil, err
	}

	var newest int64
	for _, s := range r.seconds {
		r.notes.add(&s.notes)
		newest = max(newest, s.Until)
	}
	after := Span{q.Until, q.Until + r.notes.lag(period)}
	for _, f := range r.files {
		newest = max(newest, f.Until)
		if f.meets(after) && !r.noted[f.name] {
			if err := r.read(f, nil); err != nil {
				return nil, err
			}
		}
	}
	r.notes.widen(result, q)
	return &Answer{Result: *result, Gaps: r.notes.gaps(q, newest), Lag: r.notes.lag(period)}, nil
}

func (r *reading) pin(period Span) {
	r.handles, r.noted = map[string]*os.File{}, map[string]bool{}
	for _, f := range r.files {
		if f.meets(period) {
			r.wanted = append(r.wanted, f)
		}
	}
	for _, f := range r.wanted[max(len(r.wanted)-pinned, 0):] {
		if handle, err := os.Open(filepath.Join(r.folder, f.name)); err == nil { // if not, read says why
			r.handles[f.name] = handle
		}
	}
}

// pages is a scan.Source.
func (r *reading) pages(visit func(rows.Page) error) error {
	for _, f := range r.wanted {
		if err := r.read(f, visit); err != nil {
			return err
		}
		r.done++
		if r.progress != nil {
			files := int64(len(r.wanted))
			passes := max(int64(r.question.Passes()), (r.done+files-1)/files)
			r.progress(r.done, passes*files)
		}
	}
	for _, s := range r.seconds {
		for _, page := range s.pages {
			if err := visit(r.shown(page, mask.None, s.mask)); err != nil {
				return err
			}
		}
	}
	return nil
}

// read takes a file's notes, and visits its pages unless visit is nil. One that cannot be read is a gap.
func (r *reading) read(f file, visit func(rows.Page) error) error {
	err := f.read(r.folder, r.handles[f.name], func(table *rows.File, n *notes) error {
		if !r.noted[f.name] {
			r.notes.add(n)
		}
		if visit == nil {
			return nil
		}
		return r.reader.Each(table, func(page rows.Page) error { return visit(r.shown(page, f.mask, f.mask)) })
	})
	r.noted[f.name] = true
	failure, ok := errors.AsType[*fileError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, fs.ErrNotExist) && !r.lastTry:
		return errReplaced
	}
	r.notes.Gaps = append(r.notes.Gaps, gap{Span: f.Span, Cause: failure.Error()})
	if r.failed != nil {
		r.failed(failure)
	}
	return nil
}
