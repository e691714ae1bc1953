package kept

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/history/kept/rows"
)

// doubtClock is how long nothing expires after the clock has jumped ahead. It may be set back.
const doubtClock = time.Hour

// A rewriter is what upkeep holds from one job to the next.
type rewriter struct {
	drafter
	reader rows.Reader

	// These are what the store's clock and a steady one said at the last look.
	wall, steady time.Time
	jumped       time.Time // by the steady one
}

// Upkeep merges files and holds them to the limits, until there is nothing to do. Run calls it.
func (s *Store) Upkeep(ctx context.Context) {
	s.edit.Lock()
	defer s.edit.Unlock()
	var failure error
	for ctx.Err() == nil {
		next := s.planner(failure != nil).next()
		if next.action == 0 {
			s.report(upkeepFailure, failure)
			return
		}
		err := s.do(ctx, next)
		unreadable, isFile := errors.AsType[*fileError](err)
		switch {
		case err == nil || ctx.Err() != nil:
		case isFile && errors.Is(err, fs.ErrNotExist): // somebody has removed it
			s.replace([]file{unreadable.file})
		case isFile:
			s.noteUnreadable(unreadable)
		case next.action == remove:
			s.report(upkeepFailure, err)
			return
		default:
			failure = err
		}
	}
}

func (s *Store) planner(stuck bool) *planner {
	p := &planner{maxBytes: s.config.MaxBytes, maxAge: s.config.MaxAge, expired: s.expired(), stuck: stuck}
	policy := s.config.Policy()
	p.mask = policy.Mask // not one that is only feared, since a rewrite is for good
	if policy.Keeping == privacy.Deleted {
		p.expired = math.MaxInt64
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.files, p.unreadable = s.files, maps.Clone(s.unreadable)
	return p
}

// expired is the time before which stored flows are too old. It is 0 while the clock is in doubt.
func (s *Store) expired() int64 {
	k, wall, steady := &s.rewriter, s.config.Now().Round(0), time.Now()
	if !k.wall.IsZero() && wall.Sub(k.wall)-steady.Sub(k.steady) > doubtClock {
		k.jumped = steady
	}
	k.wall, k.steady = wall, steady
	if s.config.MaxAge == 0 || s.config.ClockWrong() || steady.Sub(k.jumped) < doubtClock {
		return 0
	}
	return wall.Add(-s.config.MaxAge).Unix()
}

func (s *Store) do(ctx context.Context, j job) error {
	if j.action == remove {
		err := s.remove(j.files)
		if err == nil {
			s.replace(j.files)
		}
		return err
	}
	merged, err := s.rewriter.rewrite(ctx, j)
	if err == nil {
		err = merged.publish()
	}
	if err != nil {
		return err
	}
	// From here on its name makes every reader pass over the files that it was made of.
	s.replace(j.files, merged.file)
	syncFolder(s.claim.folder)
	return s.remove(j.files)
}

// replace puts others in the place of some files in a row.
func (s *Store) replace(old []file, others ...file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.files, old[0])
	s.files = slices.Concat(s.files[:at], others, s.files[at+len(old):])
	for _, f := range old {
		delete(s.unreadable, f.name)
	}
}

func (s *Store) remove(files []file) (failure error) {
	for _, f := range files {
		if err := os.Remove(filepath.Join(s.claim.folder, f.name)); !errors.Is(err, fs.ErrNotExist) {
			failure = errors.Join(failure, err)
		}
	}
	return failure
}

// rewrite makes a draft of the rows and notes of a job's files.
func (k *rewriter) rewrite(ctx context.Context, j job) (draft, error) {
	merged := j.files[0]
	merged.mask = merged.mask.Join(j.mask)
	for _, f := range j.files {
		merged.Span, merged.last, merged.stored = merged.join(f.Span), max(merged.last, f.last), min(merged.stored, f.stored)
	}
	if j.action == coarsen {
		merged.grade++
	}
	copyPage := func(page rows.Page) error {
		b, err := page.Load(rows.Every)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		return k.add(b)
	}
	copyFile := func(table *rows.File, n *notes) error {
		k.notes.add(n)
		return k.reader.Each(table, copyPage)
	}
	return k.write(merged, j.action == coarsen, func() error {
		for _, f := range j.files {
			if err := f.read(k.folder, nil, copyFile); err != nil {
				return err
			}
		}
		return nil
	})
}
