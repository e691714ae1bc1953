package history

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

// view reads the answers in the file, if any are kept.
func (s *Store) view(read func(*bbolt.Tx) error) error {
	if !s.keepsAnswers() {
		return nil
	}
	return s.use(func() error { return s.db.View(read) })
}

// topics lists those that the file has rows of.
func (s *Store) topics() (topics []aggregate.Topic) {
	names := map[string]bool{}
	_ = s.view(func(tx *bbolt.Tx) error { // a file that cannot be read has nothing to offer
		return coarsest.bucket(tx).ForEach(func(key, _ []byte) error {
			if len(key) > tickSize && !names[string(key[tickSize:])] {
				names[string(key[tickSize:])] = true
			}
			return nil
		})
	})
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if words := strings.Fields(name); len(words) >= 2 {
			topics = append(topics, aggregate.Topic{Metric: words[0], Zone: dht.Vertex(words[1])})
		}
	}
	return slices.Compact(topics)
}

// oldest is no later than any row.
func (s *Store) oldest() int64 {
	oldest := int64(math.MaxInt64)
	_ = s.view(func(tx *bbolt.Tx) error { // as in topics
		if key, _ := coarsest.bucket(tx).Cursor().First(); key != nil {
			oldest = tickOfKey(key)
		}
		return nil
	})
	return oldest
}

// lastBefore gives the last tick before another of which the file has any answer, or 0.
func (s *Store) lastBefore(tick int64) (last int64) {
	_ = s.view(func(tx *bbolt.Tx) error { // as in topics
		cursor := tiers[0].bucket(tx).Cursor()
		key, _ := cursor.Seek(tickKey(tick))
		if key == nil {
			key, _ = cursor.Last()
		} else {
			key, _ = cursor.Prev()
		}
		if key != nil {
			last = tickOfKey(key)
		}
		return nil
	})
	return last
}

// runs gives the ticks of a topic that the file stands for, from one second up to another.
func (s *Store) runs(topic aggregate.Topic, from, to int64) (held runs, _ error) {
	err := s.view(func(tx *bbolt.Tx) error {
		return coarsest.scan(tx, topic, from-longestTick, to, func(r *Row) { held.add(runsOf(r)...) })
	})
	return held.during(from, to), err
}

// lacks gives the part of some runs that the file has no equal of, and has not dropped for its age.
func (s *Store) lacks(topic aggregate.Topic, offered runs) (runs, error) {
	from, to := offered.span()
	if from < 0 || to-from > offeredSeconds {
		return nil, fmt.Errorf("bad offer: from %d to %d", from, to)
	}
	if !s.keepsAnswers() {
		return nil, nil
	}
	if err := s.Flush(); err != nil {
		return nil, err
	}
	if err := s.view(func(tx *bbolt.Tx) error {
		from = max(from, coarsest.horizon(tx)+coarsestStep)
		return nil
	}); err != nil {
		return nil, err
	}
	held, err := s.runs(topic, from, to)
	return offered.during(from, to).beyond(held), err
}

// supply hands over the rows that stand for some ticks, in batches. Each tick
// comes in the finest row that has it, from the tier of copies on.
func (s *Store) supply(topic aggregate.Topic, wanted runs, send func(step int64, rows []*Row) error) error {
	for _, t := range tiers[1:] {
		if len(wanted) == 0 {
			break
		}
		var rows []*Row
		from, to := wanted.span()
		if err := s.view(func(tx *bbolt.Tx) error {
			return t.scan(tx, topic, from-longestTick, to, func(r *Row) {
				if len(wanted.during(runsOf(r).span())) > 0 {
					rows = append(rows, r)
				}
			})
		}); err != nil {
			return err
		}
		wanted = wanted.beyond(runsOf(rows...))
		for batch := range batches(rows, mendBatch, sizeOf) {
			if err := send(t.step, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// Mend merges rows of the past into the tier of a step and the coarser ones, and returns once they are on the disk.
func (s *Store) Mend(step int64, rows []*Row) error {
	finest := slices.IndexFunc(tiers, func(t tier) bool { return t.step == step })
	if finest < 0 {
		return fmt.Errorf("no tier has the step %d", step)
	}
	if !s.keepsAnswers() {
		return nil
	}
	mended := make([]*Row, len(rows))
	for i, r := range rows {
		mended[i] = unbrokenSince(r, r.GetUnbrokenSince())
		mended[i].Mended = true
	}
	return s.writing(func() error { return s.fold(mended, func(*Row) int { return finest }) })
}
