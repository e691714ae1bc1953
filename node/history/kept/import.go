package kept

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/site"
)

// maxImported is the most bytes of rows in one second of a capture.
const maxImported = 1 << 30

// An Import stores the flows of captures, as a node would have. It waits for the disk, applies
// no limits, and adds to the folder either all of them or none.
type Import struct {
	// Mask is put on the flows. It starts as the folder's, and may be set before Begin.
	Mask mask.Mask

	data    string
	claim   *claim
	drafter drafter

	waiting []*second
	drafts  []draft
	watched Span
	failure error
}

// NewImport takes a data folder for itself, until Close.
func NewImport(data string) (*Import, error) {
	c, err := claimFolder(data)
	if err != nil {
		return nil, err
	}
	return &Import{Mask: maskOf(c.files), data: data, claim: c, drafter: drafter{folder: c.folder}}, nil
}

// Begin drops what has been recorded so far, and returns the keeper for a site that reads the captures.
func (im *Import) Begin() site.Keeper {
	im.discard()
	return newRecorder(im.take, func() int { return maxImported })
}

func (im *Import) discard() {
	for _, d := range im.drafts {
		_ = os.Remove(d.path) // whoever claims the folder next tries again
	}
	im.waiting, im.drafts, im.watched, im.failure = nil, nil, Span{}, nil
}

func (im *Import) take(s *second) {
	if len(im.waiting) >= maxWaitingSeconds || rowsIn(im.waiting)+s.rows > 2*(rows.GroupRows-rows.PageRows/4) {
		im.flush()
	}
	im.waiting = append(im.waiting, s)
	for _, w := range s.notes.Watched {
		im.watched = im.watched.join(w.Span)
	}
}

func (im *Import) flush() {
	if im.failure == nil && len(im.waiting) > 0 {
		var written draft
		number := im.claim.next + uint64(len(im.drafts))
		written, im.failure = im.drafter.flush(im.waiting, number, time.Now().Unix(), im.Mask)
		im.drafts = append(im.drafts, written)
	}
	for _, s := range im.waiting {
		s.release()
	}
	im.waiting = im.waiting[:0]
}

// Commit makes the flows part of the folder. It refuses those of a time that the folder has
// already, since a capture that is stored twice would count twice.
func (im *Import) Commit() error {
	im.flush()
	if im.failure != nil {
		return fmt.Errorf("no flows were kept, since %s cannot be written: %s", im.data, causeOf(im.failure))
	}
	if again := im.again(); !again.empty() {
		at := func(t int64) string { return time.Unix(t, 0).UTC().Format(time.RFC3339) }
		return fmt.Errorf("no flows were kept, since %s has those from %s to %s already; "+
			"name another folder, and give captures of the same time to one command", im.data, at(again.From), at(again.Until))
	}
	var failure error
	for _, d := range im.drafts {
		failure = cmp.Or(failure, d.publish())
	}
	im.drafts = nil
	syncFolder(im.claim.folder)
	return failure
}

// again is the time that the folder has already, unless that is just the second in which one
// capture ends and the next begins.
func (im *Import) again() (shared Span) {
	var theirs Span
	for _, f := range im.claim.files {
		if !f.meets(im.watched) {
			continue
		}
		_ = f.read(im.claim.folder, nil, func(_ *rows.File, n *notes) error { // one that cannot be read counts nothing
			for _, w := range n.Watched {
				shared, theirs = shared.join(w.within(im.watched)), theirs.join(w.Span)
			}
			return nil
		})
	}
	if shared.Until-shared.From == 1 && theirs != im.watched {
		return Span{}
	}
	return shared
}

// Close drops what has not been committed, and gives up the folder.
func (im *Import) Close() error {
	im.discard()
	return im.claim.lock.Close()
}
