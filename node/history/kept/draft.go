package kept

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/rows"
)

// A drafter writes files, one at a time, in memory that it uses again. A file
// has the name of a draft until it is published, and nothing reads it before then.
type drafter struct {
	folder string
	writer rows.Writer
	buffer *bufio.Writer
	folds  rows.Folder
	masked rows.Masked

	// These describe the file at hand.
	handle  *os.File
	file    file
	notes   notes
	shrink  bool // to a quarter of its rows, by merging the small ones
	waiting rows.Batch
}

// A draft is a whole file that has yet to be published.
type draft struct {
	file
	path string
}

// write makes a draft of what fill adds. Of f it takes the numbers, the grade, the mask and the time of storing.
func (d *drafter) write(f file, shrink bool, fill func() error) (draft, error) {
	handle, err := os.CreateTemp(d.folder, "*"+draftSuffix) // which only its owner may read
	if err != nil {
		return draft{}, err
	}
	d.handle, d.file, d.notes, d.shrink = handle, f, notes{}, shrink
	d.waiting.Reset()
	d.buffer = cmp.Or(d.buffer, bufio.NewWriterSize(nil, 1<<16))
	d.buffer.Reset(handle)
	d.writer.Begin(d.buffer)

	err = fill()
	if err == nil {
		err = d.finish()
	}
	err = cmp.Or(err, handle.Close())
	if err != nil {
		return draft{}, errors.Join(err, os.Remove(handle.Name()))
	}
	return draft{d.file, handle.Name()}, nil
}

// add takes up to a page of rows. Every row on its way to a disk passes here, and loses what the file's mask hides.
func (d *drafter) add(b *rows.Batch) error {
	if d.file.mask != mask.None {
		b, _ = d.masked.Show(b, d.file.mask, d.file.mask).Load(rows.Every) // a batch cannot fail
	}
	if d.waiting.Len+b.Len > rows.GroupRows {
		if err := d.writeGroup(); err != nil {
			return err
		}
	}
	d.waiting.Append(b)
	return nil
}

func (d *drafter) writeGroup() error {
	defer d.waiting.Reset()
	step := grades[d.file.grade].step
	if d.shrink {
		d.folds.Fold(&d.waiting, step, max(d.waiting.Len/shrinkage, fewestRows))
		return d.writer.Write(&d.waiting)
	}
	d.folds.Compact(&d.waiting, step)
	return d.writer.Write(&d.folds.Compactor)
}

func (d *drafter) finish() error {
	if err := d.writeGroup(); err != nil {
		return err
	}
	d.notes.tidy(grades[d.file.grade].step)
	text, err := json.Marshal(&d.notes)
	if err != nil {
		return err
	}
	d.file.checksum, err = d.writer.End(map[string]string{formatKey: strconv.Itoa(Format), notesKey: string(text)})
	if err := cmp.Or(err, d.buffer.Flush(), d.handle.Sync()); err != nil {
		return err
	}
	info, err := d.handle.Stat()
	if err == nil {
		d.file.size, d.file.name = info.Size(), d.file.makeName()
	}
	return err
}

// flush makes a draft of some seconds, under a mask and any that they were seen under.
func (d *drafter) flush(seconds []*second, number uint64, now int64, under mask.Mask) (draft, error) {
	f := file{Span: spanOf(seconds), first: number, last: number, stored: now, mask: under}
	for _, s := range seconds {
		f.mask = f.mask.Join(s.mask)
	}
	return d.write(f, false, func() error {
		for _, s := range seconds {
			d.notes.add(&s.notes)
			for _, b := range s.pages {
				if err := d.add(b); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// publish gives a draft its name, or removes it.
func (d *draft) publish() error {
	err := os.Rename(d.path, filepath.Join(filepath.Dir(d.path), d.name))
	if err != nil {
		return errors.Join(err, os.Remove(d.path))
	}
	return nil
}

// syncFolder makes the names in a folder outlast a loss of power, on the systems that can.
func syncFolder(folder string) {
	if handle, err := os.Open(folder); err == nil {
		_ = handle.Sync()
		_ = handle.Close()
	}
}
