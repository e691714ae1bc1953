package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/cluster/store"
)

// sample is a store with branches, long values, a table in place and free pages.
func sample(t *testing.T) (file []byte, tables map[string]map[string]string) {
	folder := t.TempDir()
	s := open(t, folder, "a")
	tables = map[string]map[string]string{"small": {"only": "one"}, "large": {}}
	must(t, store.Save(s, "small", tables["small"]))
	for round := range 2 {
		for row := range 30 {
			tables["large"][fmt.Sprint("row ", row)] = strings.Repeat(fmt.Sprint(round), 100+row*row*row/5/(1+row%4))
		}
		must(t, store.Save(s, "large", tables["large"]))
	}
	must(t, s.Write([]store.Change{{Table: "large", Key: "row 7"}}))
	delete(tables["large"], "row 7")
	must(t, s.Close())
	file, err := os.ReadFile(filepath.Join(folder, store.FileName))
	must(t, err)
	return file, tables
}

func TestADamagedStoreOpensWholeOrSaysWhatToDo(t *testing.T) {
	whole, tables := sample(t)
	path := filepath.Join(t.TempDir(), store.FileName)
	refused, opened := 0, 0
	try := func(damage string, file []byte) {
		must(t, os.WriteFile(path, file, 0o600))
		s, err := store.Open(filepath.Dir(path), "a")
		if err != nil {
			refused++
			after, _ := os.ReadFile(path)
			if !strings.Contains(err.Error(), path+" is damaged") || !strings.Contains(err.Error(), "move it aside") ||
				!bytes.Equal(after, file) {
				t.Fatalf("%s: the file was changed, or the message is poor: %v", damage, err)
			}
			return
		}
		defer s.Close()
		opened++
		for name, want := range tables {
			if got, err := store.Load[string](s, name); err != nil || !maps.Equal(got, want) {
				t.Fatalf("%s: table %s has changed: %v", damage, name, err)
			}
		}
	}
	flip := func(bit int) {
		whole[bit/8] ^= 1 << (bit % 8)
		try(fmt.Sprint("flip of bit ", bit), whole)
		whole[bit/8] ^= 1 << (bit % 8)
	}

	size, rng := os.Getpagesize(), rand.New(rand.NewPCG(1, 0))
	used := len(bytes.TrimRight(whole, "\x00"))
	whole = whole[:min(len(whole), (used/size+2)*size)]
	try("none", whole)
	if opened != 1 {
		t.Fatal("the whole store was refused")
	}
	for at := 0; at < used; at += size {
		try(fmt.Sprint("cut at ", at), whole[:at])
		try(fmt.Sprint("cut after ", at), whole[:at+rng.IntN(size)])
		for name, page := range map[string][]byte{
			"zeros": make([]byte, size), "ones": bytes.Repeat([]byte{0xff}, size),
			"another page": whole[rng.IntN(used/size)*size:][:size],
		} {
			file := bytes.Clone(whole)
			copy(file[at:], page)
			try(fmt.Sprint(name, " at ", at), file)
		}
		for range 10 { // a page's header and first elements
			flip(8*at + rng.IntN(8*80))
		}
		for range 2 {
			flip(8*at + rng.IntN(8*size))
		}
	}
	for stamp, bit := bytes.LastIndex(whole, []byte(`{"format"`)), 0; bit < 8*50; bit += 1 + bit/120*4 {
		flip(8*stamp + bit)
	}
	t.Logf("%d pages: %d stores refused, and %d opened whole", used/size+1, refused, opened)
}

func TestAStoreThatIsCutWhileOpenGivesErrors(t *testing.T) {
	whole, tables := sample(t)
	path := filepath.Join(t.TempDir(), store.FileName)
	must(t, os.WriteFile(path, whole, 0o600))
	s := open(t, filepath.Dir(path), "a")
	if err := os.Truncate(path, 0); err != nil {
		t.Skip("this system lets nobody cut an open store:", err)
	}
	for _, err := range []error{store.Save(s, "large", tables["large"]), store.Save(s, "small", tables["small"]), s.Close()} {
		if !strings.Contains(fmt.Sprint(err), path+" is damaged") {
			t.Errorf("got %v", err)
		}
	}
}
