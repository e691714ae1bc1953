package kept

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/cluster/privacy"
)

// Status describes a store.
type Status struct {
	Since     time.Time // of its oldest flows; zero if it has none
	FineSince time.Time // of its oldest that have not been made coarser, likewise
	Files     int
	Bytes     int64
	MaxBytes  int64
	MaxAge    time.Duration

	Off     bool // no more are kept
	Exposed int  // files that show more than the cluster's mask leaves

	Failure    error    // why it cannot write, if it cannot
	Unreadable []string // what is wrong with the files that it has found so
}

// Status is quick, and reads no file.
func (s *Store) Status() Status {
	policy := s.config.Policy()
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{
		Off:   policy.Keeping != privacy.On,
		Files: len(s.files), MaxBytes: s.config.MaxBytes, MaxAge: s.config.MaxAge,
		Failure: cmp.Or(s.failures[:]...), Unreadable: slices.Sorted(maps.Values(s.unreadable)),
	}
	all := spanOf(s.waiting)
	fine := all
	for _, f := range s.files {
		all, status.Bytes = all.join(f.Span), status.Bytes+f.size
		if !f.mask.Covers(policy.Mask) {
			status.Exposed++
		}
		if f.grade == 0 {
			fine = fine.join(f.Span)
		}
	}
	if !all.empty() {
		status.Since = time.Unix(all.From, 0)
	}
	if !fine.empty() {
		status.FineSince = time.Unix(fine.From, 0)
	}
	return status
}

// The kinds of work whose last failure a store holds.
const (
	flushFailure = iota
	upkeepFailure
)

// report logs when some work begins to fail, and when it no longer does.
func (s *Store) report(work int, err error) {
	if err != nil {
		err = errors.New(causeOf(err))
	}
	s.mu.Lock()
	before := s.failures[work]
	s.failures[work] = err
	s.mu.Unlock()
	switch log := s.config.Log.With("folder", s.claim.folder); {
	case (err == nil) == (before == nil):
	case err == nil:
		log.Info("kept flows can be written again")
	case work == flushFailure:
		log.Warn("flows cannot be kept, so answers will not cover this stretch; make room on the disk", "cause", err)
	default:
		log.Warn("kept flows cannot be merged or removed; make room on the disk", "cause", err)
	}
}

// causeOf leaves out the name of a draft, which is gone and differs each time.
func causeOf(err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err.Error()
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}

// noteUnreadable keeps upkeep from merging a file. It still goes at the limits.
func (s *Store) noteUnreadable(failure *fileError) {
	name := failure.file.name
	s.mu.Lock()
	_, known := s.unreadable[name]
	held := slices.ContainsFunc(s.files, func(f file) bool { return f.name == name })
	if held {
		s.unreadable[name] = failure.Error()
	}
	s.mu.Unlock()
	if held && !known {
		s.config.Log.Warn("a file of kept flows cannot be read, so answers do not cover its stretch",
			"folder", s.claim.folder, "cause", failure)
	}
}
