package kept

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A claim is the right to write in a folder, which one process has at a time.
type claim struct {
	folder string
	lock   *flock.Flock
	files  []file // those that were there
	next   uint64 // the number of the next flush
}

// claimFolder makes the folder of flows if need be, and finishes what a kill has cut short there.
func claimFolder(data string) (*claim, error) {
	folder := filepath.Join(data, FolderName)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("no place for kept flows: %w", err)
	}
	c := &claim{folder: folder, lock: flock.New(filepath.Join(folder, ".lock")), next: 1}
	locked, err := c.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("no place for kept flows: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another treeline keeps flows in %s; stop it, or name another folder", data)
	}
	if err := c.recover(); err != nil {
		_ = c.lock.Close() // the error to report is the first
		return nil, err
	}
	return c, nil
}

func (c *claim) recover() error {
	files, replaced, err := list(c.folder)
	if err != nil {
		return err
	}
	// What cannot be removed does no harm but to take room.
	for _, f := range replaced {
		_ = os.Remove(filepath.Join(c.folder, f.name))
	}
	entries, err := os.ReadDir(c.folder)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), draftSuffix) {
			_ = os.Remove(filepath.Join(c.folder, entry.Name()))
		}
	}
	for i := range files {
		if info, err := os.Stat(filepath.Join(c.folder, files[i].name)); err == nil {
			files[i].size = info.Size()
		}
		c.next = max(c.next, files[i].last+1)
	}
	c.files = files
	return err
}
