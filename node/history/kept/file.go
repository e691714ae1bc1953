package kept

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/rows"
)

const (
	// FolderName is where in a node's data folder its flows are.
	FolderName = "flows"

	// Format is the version of the files: their names, their columns and their notes.
	Format = 1

	formatKey, notesKey = "treeline.format", "treeline.notes" // in a file's footer

	suffix      = ".parquet"
	draftSuffix = ".draft" // of a file that is not yet whole
	nameTime    = "20060102T150405Z"
)

// A file is known by its name, so that a question opens only those of its own period.
type file struct {
	name string
	Span // holds the times of all its rows and notes

	// Each flush has the next number, and a file holds those from first to last. So a file
	// that a merge has replaced is known as such, whether or not it has been removed.
	first, last uint64
	grade       int   // how often it has been made coarser
	stored      int64 // when its first flush was
	checksum    uint32
	mask        mask.Mask // its rows have zeros for the bits that this hides

	size int64 // known only to a store
}

func (f *file) makeName() string {
	var masked string
	if f.mask != mask.None {
		ipv4, ipv6 := f.mask.Bits()
		masked = fmt.Sprintf("_mask%d-%d", ipv4, ipv6)
	}
	return fmt.Sprintf("%s_%ds_%d-%d_g%d_%d_%08x%s%s", time.Unix(f.From, 0).UTC().Format(nameTime), f.Until-f.From,
		f.first, f.last, f.grade, f.stored, f.checksum, masked, suffix)
}

func parseName(name string) (f file, ok bool) {
	parts := strings.FieldsFunc(strings.TrimSuffix(name, suffix), func(r rune) bool { return r == '_' || r == '-' })
	if len(parts) != 7 && len(parts) != 9 || !strings.HasSuffix(name, suffix) {
		return f, false
	}
	from, err := time.Parse(nameTime, parts[0])
	ok = err == nil
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 62)
		ok = ok && err == nil
		return n
	}
	f.name, f.From = name, from.Unix()
	f.Until = f.From + int64(number(strings.TrimSuffix(parts[1], "s"), 10))
	f.first, f.last = number(parts[2], 10), number(parts[3], 10)
	f.grade = int(min(number(strings.TrimPrefix(parts[4], "g"), 10), uint64(len(grades)-1)))
	f.stored, f.checksum = int64(number(parts[5], 10)), uint32(number(parts[6], 16))
	if len(parts) == 9 {
		f.mask = mask.Keeping(int(number(strings.TrimPrefix(parts[7], "mask"), 10)), int(number(parts[8], 10)))
	}
	return f, ok
}

// list returns the files of a folder in the order of their flushes, and apart from them
// those that a merge has replaced. It leaves other names alone.
func list(folder string) (files, replaced []file, err error) {
	entries, err := os.ReadDir(folder)
	all := make([]file, 0, len(entries))
	for _, entry := range entries {
		if f, ok := parseName(entry.Name()); ok {
			all = append(all, f)
		}
	}
	slices.SortFunc(all, func(a, b file) int {
		a4, a6 := a.mask.Bits()
		b4, b6 := b.mask.Bits()
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last), cmp.Compare(b.grade, a.grade),
			cmp.Compare(a4+a6, b4+b6))
	})
	files = all[:0]
	for _, f := range all {
		if len(files) > 0 && files[len(files)-1].replaces(&f) {
			replaced = append(replaced, f)
		} else {
			files = append(files, f)
		}
	}
	return files, replaced, err
}

// replaces also looks at the times, so that it spares a file which was copied in from another folder.
func (f *file) replaces(other *file) bool {
	holds := f.first <= other.first && other.last <= f.last && f.From <= other.From && other.Until <= f.Until
	masks := f.mask != other.mask && f.mask.Covers(other.mask) && f.stored == other.stored
	return holds && (f.last-f.first > other.last-other.first || f.grade > other.grade || masks)
}

// A fileError says that one file cannot be read, which costs only its own stretch.
type fileError struct {
	file  file
	cause error
}

func (e *fileError) Unwrap() error { return e.cause }

func (e *fileError) Error() string {
	if later, ok := errors.AsType[laterFormat](e.cause); ok {
		return fmt.Sprintf("%s has format %d, and this release reads %d; upgrade treeline", e.file.name, later, Format)
	}
	if failed, ok := errors.AsType[*fs.PathError](e.cause); ok {
		return fmt.Sprintf("%s cannot be read: %v", e.file.name, failed.Err)
	}
	return fmt.Sprintf("%s is damaged (%v); restore it, or remove it", e.file.name, e.cause)
}

type laterFormat int

func (laterFormat) Error() string { return "a later format" }

// emptyParquet is the size of the marks at the two ends of any such file.
const emptyParquet = 12

// check returns the rows and notes of a file that is sound.
func (f *file) check(handle *os.File) (*rows.File, *notes, error) {
	info, err := handle.Stat()
	if err != nil {
		return nil, nil, err
	}
	if info.Size() < emptyParquet {
		return nil, nil, errors.New("it has been cut short")
	}
	table, err := rows.Open(handle, info.Size())
	if err != nil {
		return nil, nil, err
	}
	if format, _ := strconv.Atoi(table.Note(formatKey)); format > Format { // with no stamp, it fails the check
		return nil, nil, laterFormat(format)
	}
	if err := table.Check(f.checksum); err != nil {
		return nil, nil, err
	}
	n := new(notes)
	return table, n, json.Unmarshal([]byte(table.Note(notesKey)), n)
}

// read opens a file for the time of a call, unless it is given a handle. Its error is a
// fileError if the file is to blame.
func (f *file) read(folder string, handle *os.File, use func(*rows.File, *notes) error) (err error) {
	if handle == nil {
		handle, err = os.Open(filepath.Join(folder, f.name))
		if err != nil {
			return &fileError{*f, err}
		}
		defer handle.Close()
	}
	table, n, err := f.check(handle)
	if err != nil {
		return &fileError{*f, err}
	}
	err = use(table, n)
	if unreadable, ok := errors.AsType[*rows.ReadError](err); ok {
		return &fileError{*f, unreadable}
	}
	return err
}
