// Package kept stores a site's flows as Parquet files, and answers questions from them.
//
// A recorder makes rows of the site's traffic, and hands them to the Store at each tick, from when
// on they can be asked. One goroutine flushes them to a new file every few seconds. Another
// does the upkeep: it merges small files, and at the limits makes old ones coarser or removes them.
// Capture waits for neither; if they fall behind, rows are dropped and their seconds are a gap.
//
// Files are never changed, and there is no index: a name says all that is needed to pick a file,
// and to tell that a merge has replaced it. So a folder is whole at every moment, for a reader in
// another process as after a kill. Beside its rows a file has notes of what the site saw and missed,
// and so a stretch without a file is simply not covered.
//
// Package rows has the table, scan the passes over it, and partial their result.
package kept

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/precision"
)

// The default limits.
const (
	DefaultMB  = 5000
	DefaultAge = 35 * 24 * time.Hour // a month's bill can be made a few days late
)

const (
	// flushSeconds leaves a slow disk two seconds, before a kill would lose ten.
	flushSeconds = 7
	// heldSeconds are the newest, which wait for the next flush. A file joins its seconds, and a
	// period that ends now, which is so long ago, would cut through their rows.
	heldSeconds = 2
	// flushRows are flushed at once, since they make a file that needs no merge.
	flushRows = rows.GroupRows * 3 / 4
	// The most that waits for a flush: in bytes of rows, and in seconds.
	maxWaiting, maxWaitingSeconds = 64 << 20, 3600
)

// Config sets up a Store.
type Config struct {
	Data     string // the node's data folder
	MaxBytes int64
	MaxAge   time.Duration // since a flow was stored; 0 for no limit
	Now      func() time.Time
	// ClockWrong reports whether Now is known to be wrong. Nothing expires by it then, and nothing is covered.
	ClockWrong func() bool
	// Policy gives the cluster's, with keeping off if it is so at this node. It may be nil.
	Policy func() privacy.Policy
	Log    *slog.Logger
}

// A Store keeps the flows of a live site. It is safe for concurrent use.
type Store struct {
	config         Config
	claim          *claim
	filled, filed  chan struct{} // tell of enough rows for a flush, and of a new file
	flusher        drafter
	followed       privacy.Policy // at the last flush
	rewriter       rewriter
	flushing, edit sync.Mutex // held during a flush, and during upkeep

	mu         sync.Mutex
	files      []file            // replaced, and never changed in place
	waiting    []*second         // likewise, but for being appended to
	unreadable map[string]string // what is wrong with some files, by name
	failures   [2]error          // of the last flush, and of the last upkeep
}

// Open takes a folder for itself, until Close.
func Open(config Config) (*Store, error) {
	if config.Policy == nil {
		config.Policy = func() privacy.Policy { return privacy.Policy{} }
	}
	c, err := claimFolder(config.Data)
	if err != nil {
		return nil, err
	}
	s := &Store{
		config: config, claim: c, files: c.files, unreadable: map[string]string{},
		filled: make(chan struct{}, 1), filed: make(chan struct{}, 1),
	}
	s.flusher.folder, s.rewriter.folder = c.folder, c.folder
	return s, nil
}

// Keeper returns a new one, for a site that starts. That of a nil store is nil.
func (s *Store) Keeper() site.Keeper {
	if s == nil {
		return nil
	}
	return newRecorder(s.take, s.room)
}

func (s *Store) room() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := maxWaiting
	for _, waiting := range s.waiting {
		room -= waiting.size
	}
	return room
}

func (s *Store) take(closed *second) {
	policy := s.config.Policy()
	if policy.Keeping != privacy.On {
		closed.release()
		return
	}
	closed.mask = policy.Mask
	if s.config.ClockWrong() {
		closed.notes.Gaps = append(closed.notes.Gaps, gap{Span: closed.Span, Cause: ClockWrong})
		closed.notes.Losses = append(closed.notes.Losses, lostIn{Span: closed.Span, Spurious: precision.Unbounded})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) >= maxWaitingSeconds { // the disk hangs, and these seconds are not covered
		return
	}
	s.waiting = append(s.waiting, closed)
	if s.due() {
		signal(s.filled)
	}
}

// Due reports whether enough is waiting for a flush.
func (s *Store) Due() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.due()
}

func (s *Store) due() bool { return len(s.waiting) >= flushSeconds || rowsIn(s.waiting) >= flushRows }

func rowsIn(seconds []*second) (n int) {
	for _, s := range seconds {
		n += s.rows
	}
	return n
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Run writes and keeps up the files until ctx is done. No failure of the disk ends it.
func (s *Store) Run(ctx context.Context) error {
	if s == nil {
		return nil
	}
	var upkeep sync.WaitGroup
	upkeep.Go(func() { every(ctx, time.Minute, s.filed, func() { s.Upkeep(ctx) }) })
	every(ctx, (flushSeconds+1)*time.Second, s.filled, func() { s.flush(heldSeconds) })
	upkeep.Wait()
	return ctx.Err()
}

// every does some work at once, at each signal, and whenever it has rested for a period.
func every(ctx context.Context, period time.Duration, signal <-chan struct{}, work func()) {
	for ctx.Err() == nil {
		rested := time.After(period)
		work()
		select {
		case <-rested:
		case <-signal:
		case <-ctx.Done():
		}
	}
}

// Close flushes what is waiting, and gives up the folder. A nil store has nothing to close.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	s.Flush()
	return s.claim.lock.Close()
}

// Flush writes the rows that are waiting. If that fails, their seconds become a gap.
func (s *Store) Flush() { s.flush(0) }

// flush holds back some of the newest seconds, if so many are waiting that it is due.
func (s *Store) flush(held int) {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	policy := s.config.Policy()
	if policy != s.followed {
		s.followed = policy
		signal(s.filed) // there may be files to mask or to remove
	}
	s.mu.Lock()
	seconds := s.waiting
	s.mu.Unlock()
	if len(seconds) == 0 {
		return
	}
	if len(seconds) >= flushSeconds {
		seconds = seconds[:len(seconds)-held]
	}

	written, err := s.flusher.flush(seconds, s.claim.next, s.config.Now().Unix(), policy.InForce())
	if err == nil {
		err = written.publish()
	}
	if err == nil {
		s.claim.next++
		syncFolder(s.claim.folder)
	}
	s.report(flushFailure, err)

	s.mu.Lock()
	s.waiting = slices.Clone(s.waiting[len(seconds):])
	if err == nil {
		s.files = append(slices.Clip(s.files), written.file)
	} else {
		s.waiting = slices.Insert(s.waiting, 0, unwritten(seconds, err))
	}
	s.mu.Unlock()
	for _, flushed := range seconds {
		flushed.release()
	}
	signal(s.filed)
}

// unwritten is the note that stands for seconds whose rows are lost. It waits for the next flush.
func unwritten(seconds []*second, err error) *second {
	var watched Span
	s := &second{}
	for _, lost := range seconds {
		s.notes.Gaps = append(s.notes.Gaps, lost.notes.Gaps...)
		s.notes.Losses = append(s.notes.Losses, lost.notes.Losses...) // which may reach further
		for _, w := range lost.notes.Watched {
			watched = watched.join(w.Span)
		}
		if lost.rows > 0 {
			watched = watched.join(Span{lost.From, min(lost.Until, watched.Until)})
		}
	}
	s.notes.Gaps = append(s.notes.Gaps, gap{Span: watched, Cause: "flows could not be written: " + causeOf(err)})
	s.notes.Losses = slices.DeleteFunc(s.notes.Losses, func(l lostIn) bool { return l.Until <= watched.Until })
	s.notes.tidy(1)
	s.Span = s.notes.span()
	return s
}

// Ask answers a question about all that the site has closed a tick on.
func (s *Store) Ask(ctx context.Context, q *scan.Question, progress Progress) (*Answer, error) {
	policy := s.config.Policy()
	if policy.Keeping != privacy.On {
		return askNothing(ctx, q, TurnedOff)
	}
	return ask(ctx, q, progress, func() (*reading, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, waiting := range s.waiting {
			waiting.lent = true
		}
		return &reading{
			folder: s.claim.folder, files: s.files, seconds: s.waiting,
			mask: policy.InForce(), failed: s.noteUnreadable,
		}, nil
	})
}
