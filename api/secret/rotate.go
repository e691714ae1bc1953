package secret

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const stages = "the stages are --add, --promote and --drop"

// Create writes a new file with a new secret. It never replaces one.
func Create(path string) (Ring, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	ring := Ring{New()}
	err := writeWhole(path, []string{ring[0].Reveal()}, nil, os.Link)
	if errors.Is(err, fs.ErrExist) {
		command := "treeline keygen --add " + ShellWord(path)
		return nil, fmt.Errorf(`%s exists already; to replace its secret, start with "%s"`, path, command)
	}
	return ring, err
}

// Add is the first stage of a rotation: a new secret is accepted, but not used.
func Add(path string) (Ring, error) {
	return edit(path, func(f ringFile) ([]string, error) {
		if len(f.ring) > 1 {
			return nil, fmt.Errorf("%s is in the middle of a rotation; finish that with --promote and --drop", path)
		}
		return append(f.lines, New().Reveal()+addedMark), nil
	})
}

// Promote is the second stage: the new secret is used, and the old still accepted.
func Promote(path string) (Ring, error) {
	return edit(path, func(f ringFile) ([]string, error) {
		first, added := f.at[0], f.added()
		if added < 0 {
			return nil, fmt.Errorf("%s has no secret that waits to be promoted; %s", path, stages)
		}
		f.lines[first], f.lines[added] = content(f.lines[added]), f.lines[first]
		return f.lines, nil
	})
}

// Drop is the last stage: only the secret in use is left.
func Drop(path string) (Ring, error) {
	return edit(path, func(f ringFile) ([]string, error) {
		if f.added() >= 0 {
			return nil, fmt.Errorf("the new secret in %s is not in use yet; --promote comes before --drop", path)
		}
		if len(f.at) == 1 {
			return nil, fmt.Errorf("%s has only the secret in use, so there is none to drop; %s", path, stages)
		}
		for _, i := range slices.Backward(f.at[1:]) {
			f.lines = slices.Delete(f.lines, i, i+1)
		}
		return f.lines, nil
	})
}

// addedMark tells the first stage from the second, so that neither is skipped or repeated.
const addedMark = " # added, not yet promoted"

// added returns the line of the secret that waits to be promoted, or -1.
func (f ringFile) added() int {
	for _, i := range f.at[1:] {
		if strings.Contains(f.lines[i], addedMark) {
			return i
		}
	}
	return -1
}

func edit(path string, change func(ringFile) ([]string, error)) (Ring, error) {
	file, err := readRing(path)
	if err != nil {
		return nil, err
	}
	lines, err := change(file)
	if err != nil {
		return nil, err
	}
	// A node must go on reading the file: through the same link, as the same user.
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	old, err := os.Stat(target)
	if err != nil {
		return nil, err
	}
	if err := writeWhole(target, lines, old, os.Rename); err != nil {
		return nil, err
	}
	return ReadRing(path)
}

// writeWhole puts a private file in place at once, with the owner of the old one.
func writeWhole(path string, lines []string, old fs.FileInfo, place func(from, to string) error) error {
	unwritable := func(err error) error {
		return fmt.Errorf("cannot write %s: %w; choose a folder that you can write to", path, cause(err))
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".treeline-*")
	if err != nil {
		return unwritable(err)
	}
	defer os.Remove(draft.Name())
	_, writeErr := draft.WriteString(strings.Join(lines, "\n") + "\n")
	ownerErr := keepOwner(draft, old)
	syncErr := draft.Sync()
	closeErr := draft.Close()
	if err := cmp.Or(writeErr, ownerErr, syncErr, closeErr); err != nil {
		return unwritable(err)
	}
	if err := place(draft.Name(), path); err != nil {
		return unwritable(err)
	}
	return nil
}
