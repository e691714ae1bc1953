package history

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
)

// The file is from a lone node of commit 610c8e3, site jp/a, which ran for half a minute.
const firstReleased, lastReleased = 1798762066, 1798762100

func releasedFile(t *testing.T) []byte {
	packed, err := os.ReadFile("testdata/format1.db.gz")
	check(t, err)
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	check(t, err)
	content, err := io.ReadAll(unpacker)
	check(t, err)
	return content
}

// change gives a file as it is after one transaction.
func change(t *testing.T, content []byte, f func(*bbolt.Tx) error) []byte {
	path := filepath.Join(t.TempDir(), FileName)
	check(t, os.WriteFile(path, content, 0o600))
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	check(t, err)
	check(t, db.Update(f))
	check(t, db.Close())
	content, err = os.ReadFile(path)
	check(t, err)
	return content
}

func TestFormat1OpensWholeWhereverItsUpgradeIsKilled(t *testing.T) {
	released, upgrader := releasedFile(t), &Store{limit: MinLimit}
	stored := map[string]*Row{}
	change(t, released, func(tx *bbolt.Tx) error {
		for _, tier := range tiers {
			check(t, tier.bucket(tx).ForEach(func(key, value []byte) error {
				stored[string(tier.name)+string(key)] = unseal(key, value)
				return nil
			}))
		}
		return nil
	})
	stamped := change(t, released, upgrader.stamp)
	partly := change(t, stamped, upgrader.refoldSome)
	for name, content := range map[string][]byte{"released": released, "stamped": stamped, "partly folded": partly} {
		s, log := openContent(t, content)
		s.Site = "jp/a"
		if strings.Contains(log.String(), "damaged") {
			t.Errorf("%s: the log has %q", name, log)
		}
		found := 0
		check(t, s.db.View(func(tx *bbolt.Tx) error {
			if format := tx.Bucket(stampBucket).Sequence(); format != 2 {
				t.Errorf("%s has format %d", name, format)
			}
			for _, tier := range tiers {
				check(t, tier.bucket(tx).ForEach(func(key, value []byte) error {
					found += count(proto.Equal(bare(unseal(key, value)), stored[string(tier.name)+string(key)]))
					return nil
				}))
			}
			return nil
		}))
		if found != len(stored) || found < 500 {
			t.Errorf("%s: %d of %d rows are as they were", name, found, len(stored))
		}
		for metric, answers := range map[string]int{"traffic": 35, "top_dst": 35, "rtt": 7, "congested_sites": 35} {
			wantReleased(t, s, metric, answers)
		}
		check(t, s.Close())
	}
}

func wantReleased(t *testing.T, s *Store, metric string, answers int) {
	t.Helper()
	request := &peerv1.RecallRequest{Metric: metric, Zone: "jp/a", Since: firstReleased, Until: lastReleased, Step: 1}
	rows, err := s.Recall(request)
	if err != nil || len(rows) != answers || !gapless(rows, request, later) {
		t.Errorf("%s has %d answers, with %v", metric, len(rows), err)
	}
	for _, row := range withUnits(rows, nil) {
		a := row.GetAnswer()
		hasRate := api.Pace(a, a.GetValues()[0]).HasRate()
		if a.Confidence != nil || hasRate != (metric == "traffic" || metric == "top_dst") {
			t.Errorf("an answer of the release is now %v", a)
		}
	}
	// The coarsest tier now has the extremes of all that the finest had.
	var coarse []*Row
	check(t, s.view(func(tx *bbolt.Tx) error {
		return coarsest.scan(tx, topicOf(rows[0]), firstReleased, lastReleased, func(r *Row) { coarse = append(coarse, r) })
	}))
	got, want := summarize(coarse, later, 10), summarize(rows, later, 10)
	if !proto.Equal(got, want) || int(got.GetTicks()) != answers {
		t.Errorf("%s is summed up as %v, want %v", metric, got, want)
	}
}
