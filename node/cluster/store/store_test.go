package store_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/store"
)

const rows = 200

// With WRITE_FOR_EVER set, the test binary is a process for a test to kill.
func TestMain(m *testing.M) {
	folder := os.Getenv("WRITE_FOR_EVER")
	if folder == "" {
		m.Run()
		return
	}
	s, err := store.Open(folder, "a")
	for round := 1; err == nil && round < 100_000; round++ {
		values := map[string]int{}
		for row := range rows {
			values[fmt.Sprint(row)] = round
		}
		fmt.Println("writing", round)
		err = store.Save(s, "rounds", values)
	}
	panic(err)
}

func TestKillInMidWriteLeavesAWholeStore(t *testing.T) {
	for last := 1; last <= 8; last++ {
		folder := t.TempDir()
		writer := exec.Command(os.Args[0])
		writer.Env = append(os.Environ(), "WRITE_FOR_EVER="+folder)
		output, _ := writer.StdoutPipe()
		if err := writer.Start(); err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != fmt.Sprint("writing ", last); {
			continue
		}
		_ = writer.Process.Kill()
		_ = writer.Wait()

		s, err := store.Open(folder, "a")
		if err != nil {
			t.Fatal(err)
		}
		values, err := store.Load[int](s, "rounds")
		for row := range rows {
			if round := values[fmt.Sprint(row)]; err != nil || round != values["0"] || round < last-1 {
				t.Fatalf("killed in round %d: row %d is from round %d, and row 0 from %d: %v", last, row, round, values["0"], err)
			}
		}
		s.Close()
	}
}

func TestStoresThatMustNotBeUsed(t *testing.T) {
	for want, spoil := range map[string]func(folder string){
		"another node is using": func(folder string) { open(t, folder, "a") },
		"belongs to site b":     func(folder string) { must(t, open(t, folder, "b").Close()) },
		"has format 99": func(folder string) {
			must(t, open(t, folder, "a").Close())
			db, err := bbolt.Open(filepath.Join(folder, store.FileName), 0, nil)
			must(t, err)
			defer db.Close()
			must(t, db.Update(func(tx *bbolt.Tx) error {
				return tx.Bucket([]byte("store")).Put([]byte("stamp"), []byte(`{"format": 99, "site": "a"}`))
			}))
		},
		"move it aside": func(folder string) {
			must(t, os.WriteFile(filepath.Join(folder, store.FileName), []byte(strings.Repeat("junk", 9000)), 0o600))
		},
	} {
		folder := t.TempDir()
		spoil(folder)
		if _, err := store.Open(folder, "a"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, folder string, site dht.Site) *store.Store {
	t.Helper()
	s, err := store.Open(folder, site)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}
