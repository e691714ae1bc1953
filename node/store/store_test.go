package store_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/store"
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
	for want, spoil := range map[string]func(*store.Store, string){
		"another node is using": func(s *store.Store, _ string) { t.Cleanup(func() { s.Close() }) },
		"belongs to site b":     func(s *store.Store, _ string) { restamp(t, s, store.Format, "b") },
		"has format 99":         func(s *store.Store, _ string) { restamp(t, s, 99, "a") },
		"move it aside": func(s *store.Store, folder string) {
			s.Close()
			_ = os.WriteFile(filepath.Join(folder, store.FileName), []byte(strings.Repeat("junk", 9000)), 0o600)
		},
	} {
		folder := t.TempDir()
		s, err := store.Open(folder, "a")
		if err != nil {
			t.Fatal(err)
		}
		spoil(s, folder)
		if _, err := store.Open(folder, "a"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func restamp(t *testing.T, s *store.Store, format int, site string) {
	defer s.Close()
	if err := store.Save(s, "store", map[string]any{"stamp": map[string]any{"format": format, "site": site}}); err != nil {
		t.Fatal(err)
	}
}
