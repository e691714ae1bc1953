package history

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
)

// However a file is damaged, the store opens, gives only true answers, and keeps new ones.
func TestDamageIsOutlasted(t *testing.T) {
	const page, ticks = 4096, 60
	random, given := rand.New(rand.NewPCG(1, 1)), map[int64]*aggregate.Answer{}
	add := func(s *Store, tick int64) {
		if given[tick] == nil {
			given[tick] = randomAnswer(random, tick, 1)
		}
		s.Add(new(Recorder).Record(given[tick]))
	}
	recall := func(s *Store, since, until int64) int {
		records, _ := s.Recall(&peerv1.RecallRequest{Metric: topic.Metric, Zone: "jp", Since: since, Until: until, Step: 1})
		for _, r := range records {
			wantTrue(t, r.GetAnswer(), given[tickOf(r)])
		}
		return len(records)
	}
	s := openStore(t, t.TempDir(), MinLimit)
	for tick := range int64(ticks) {
		add(s, epoch+tick)
	}
	check(t, s.Close())
	sound, err := os.ReadFile(s.path)
	check(t, err)
	sound = sound[:(len(bytes.TrimRight(sound, "\x00"))/page+1)*page]

	files := [][]byte{[]byte("notes"), bytes.Repeat([]byte("notes"), page), sound[:page], sound[:3*page], sound[:len(sound)/2],
		bytes.ReplaceAll(sound, []byte("192.0.2.1"), []byte("192.0.2.0")), bytes.ReplaceAll(sound, stampBucket, []byte("mystery"))}
	for at := 0; at < len(sound); at += page {
		files = append(files, slices.Concat(sound[:at], make([]byte, page), sound[at+page:]))
	}
	setAside := 0
	for i, content := range files {
		folder := t.TempDir()
		check(t, os.WriteFile(filepath.Join(folder, FileName), content, 0o600))
		s := openStore(t, folder, MinLimit)
		recall(s, epoch, epoch+ticks)
		for range 2 { // the first write may be what finds the damage
			add(s, later)
			err = s.Flush()
		}
		if err != nil || recall(s, later, later) != 1 {
			t.Errorf("file %d: a new answer is not kept: %v", i, err)
		}
		check(t, s.Close())
		kept, _ := filepath.Glob(filepath.Join(folder, FileName+".damaged-*"))
		if setAside += len(kept); i < 2 {
			if len(kept) != 1 {
				t.Fatalf("file %d is kept as %v", i, kept)
			} else if got, _ := os.ReadFile(kept[0]); !bytes.Equal(got, content) {
				t.Errorf("file %d was changed", i)
			}
		}
	}
	if setAside < len(files)/2 {
		t.Errorf("only %d of %d files were set aside", setAside, len(files))
	}
}
