package history

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/store/boltfile"
)

// A sample is a sound file, and what it holds.
type sample struct {
	content []byte
	given   map[int64]*aggregate.Answer
	last    int64
	kept    []*Row
}

func newSample(t *testing.T, seconds int64) sample {
	s := openStore(t, t.TempDir(), MinLimit)
	p := sample{given: play(t, s, epoch, seconds, 5), last: epoch + seconds - 1}
	p.kept = recall(t, s, epoch, p.last, 1)
	check(t, s.Close())
	content, err := os.ReadFile(s.path)
	check(t, err)
	p.content = content[:pagesOf(content).Metas()[0].Pages*pageSize]
	check(t, surveyFile(pagesOf(p.content)).damage)
	return p
}

func pagesOf(content []byte) boltfile.File {
	return boltfile.File{ReaderAt: bytes.NewReader(content), PageSize: pageSize, Pages: uint64(len(content) / pageSize)}
}

func (p sample) zeroed(id int) []byte {
	content := slices.Clone(p.content)
	clear(content[id*pageSize:][:pageSize])
	return content
}

func openContent(t *testing.T, content []byte) (*Store, *strings.Builder) {
	t.Helper()
	folder, log := t.TempDir(), new(strings.Builder)
	check(t, os.WriteFile(filepath.Join(folder, FileName), content, 0o600))
	s, err := Open(folder, MinLimit, slog.New(slog.NewTextHandler(log, nil)))
	check(t, err)
	s.db.NoSync = true
	return s, log
}

// lostBy opens a damaged file, and counts the answers that are gone. Those that are left
// must be true, each loss must be told as a gap, and new answers must be kept.
func (p sample) lostBy(t *testing.T, what string, content []byte) (lost, gaps int) {
	t.Helper()
	s, log := openContent(t, content)
	defer s.Close()
	rows := recall(t, s, epoch, p.last, 1)
	for _, m := range momentsOf(rows, epoch, p.last, 1) {
		wantTrue(t, m.GetAnswer(), p.given[m.GetAnswer().GetTime().GetSeconds()])
		if m.GetAfterGap() {
			gaps++
		}
	}
	for _, r := range p.kept {
		found := rowAt(rows, tickOf(r), later)
		if found != nil && tickOf(found) == tickOf(r) {
			continue
		}
		lost++
		if found != nil {
			t.Fatalf("%s: %d is lost, and is no gap", what, tickOf(r))
		}
	}
	if lost > 0 && !strings.Contains(log.String(), "file="+s.path+" ") {
		t.Fatalf("%s: the log has %q", what, log)
	}
	wantAll(t, s, play(t, s, later, 3, 5), later, later+2)
	return lost, gaps
}

// held counts the rows of the leaf that a page is part of.
func (p sample) held(id int) int {
	for first := id; first >= boltfile.MetaPages; first-- {
		leaf := pagesOf(p.content).Page(uint64(first))
		if leaf.Is(boltfile.Leaf) && first+len(leaf)/pageSize > id {
			return leaf.Count()
		}
	}
	return 0
}

func TestABadPageCostsOnlyWhatItHeld(t *testing.T) {
	for _, seconds := range []int64{60, 1200} { // the longer has been thinned
		p, total := newSample(t, seconds), 0
		for id := range len(p.content) / pageSize {
			page := pagesOf(p.content).Page(uint64(id))
			isRoot := id == int(pagesOf(p.content).Metas()[0].Root)
			if seconds > 60 && id%16 != 1 && (page == nil || page.Is(boltfile.Leaf)) && !isRoot {
				continue
			}
			what := fmt.Sprintf("page %d of %d s", id, seconds)
			lost, gaps := p.lostBy(t, what, p.zeroed(id))
			if lost > p.held(id) || gaps > lost+1 || lost == 0 && gaps > 0 {
				t.Errorf("%s held %d answers, and cost %d, with %d gaps", what, p.held(id), lost, gaps)
			}
			total += lost
		}
		if total == 0 {
			t.Errorf("no page of %d s held an answer", seconds)
		}
	}
}

func TestACutFileKeepsWhatIsLeft(t *testing.T) {
	p := newSample(t, 60)
	for size := 100; size < len(p.content); size += 2*pageSize + 100 {
		lost, _ := p.lostBy(t, fmt.Sprint("cut at ", size), p.content[:size])
		if size > len(p.content)*3/4 && lost > len(p.kept)/2 {
			t.Errorf("a cut to %d of %d bytes cost %d answers", size, len(p.content), lost)
		}
	}
	if lost, _ := p.lostBy(t, "no meta", slices.Concat(make([]byte, 2*pageSize), p.content[2*pageSize:])); lost > 0 {
		t.Errorf("the meta pages cost %d answers", lost)
	}
}

func TestAFlippedBitGivesNoFalseAnswer(t *testing.T) {
	p, random := newSample(t, 60), rand.New(rand.NewPCG(1, 1))
	var places []int
	for range 100 { // most harm is done near a page's start
		places = append(places, random.IntN(len(p.content)/pageSize)*pageSize+random.IntN(16<<random.IntN(9)))
	}
	for id := range len(p.content) / pageSize {
		if branch := pagesOf(p.content).Page(uint64(id)); branch.Is(boltfile.Branch) {
			firstKey := id*pageSize + boltfile.HeaderSize + branch.Count()*boltfile.ElementSize
			places = append(places, id*pageSize+boltfile.HeaderSize, firstKey, firstKey+tickSize-1)
		}
	}
	for _, at := range places {
		id := at / pageSize
		content := slices.Clone(p.content)
		content[at] ^= 1 << random.IntN(8)
		if lost, _ := p.lostBy(t, fmt.Sprint("byte ", at), content); lost > p.held(id) {
			t.Errorf("byte %d cost %d answers", at, lost)
		}
	}
}

func TestDamageUnderARunningNode(t *testing.T) {
	p := newSample(t, 60)
	id := int(surveyFile(pagesOf(p.content)).tiers["1s"].leaves[2].id)
	s, log := openContent(t, p.content)
	defer s.Close()
	_, err := s.file.WriteAt(make([]byte, pageSize), int64(id*pageSize))
	check(t, err)
	rows := recall(t, s, epoch, p.last, 1)
	if len(rows) == len(p.kept) || len(rows) < len(p.kept)-p.held(id) || !strings.Contains(log.String(), s.path) {
		t.Errorf("%d answers are left, and the log has %q", len(rows), log)
	}
}

func TestAnotherKindOfFileIsSetAsideUnchanged(t *testing.T) {
	for _, content := range [][]byte{[]byte("notes"), bytes.Repeat([]byte("notes"), pageSize)} {
		s, _ := openContent(t, content)
		check(t, s.Close())
		aside, _ := filepath.Glob(s.path + ".damaged-*")
		if len(aside) != 1 {
			t.Fatalf("it is kept as %v", aside)
		}
		if got, _ := os.ReadFile(aside[0]); !bytes.Equal(got, content) {
			t.Error("it was changed")
		}
	}
}

func TestAFlippedBitInTheStampCostsNothing(t *testing.T) {
	p := newSample(t, 5)
	for _, bit := range []int{0, 1, 2, 3, 4, 5, 6, 63} {
		s, _ := openContent(t, p.content)
		check(t, s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(stampBucket).SetSequence(FileFormat ^ 1<<bit) }))
		check(t, s.Close())
		content, err := os.ReadFile(s.path)
		check(t, err)
		if lost, _ := p.lostBy(t, fmt.Sprint("bit ", bit), content); lost > 0 {
			t.Errorf("bit %d cost %d answers", bit, lost)
		}
	}
}
