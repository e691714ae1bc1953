package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile leaves room for many comments.
const maxFile = 64 << 10

// ReadRing reads a file of secrets, one a line, that only its owner can read.
func ReadRing(path string) (Ring, error) {
	file, err := readRing(path)
	return file.ring, err
}

// ReadToken reads a file of one token, that only its owner can read.
func ReadToken(path string) (Token, error) { return readOne(tokenForm, path, ParseToken) }

// ReadInvitation reads a file of one invitation, that only its owner can read.
func ReadInvitation(path string) (Invitation, error) {
	return readOne(invitationForm, path, ParseInvitation)
}

// ReadPapers reads what WritePapers wrote.
func ReadPapers(path string) (Papers, error) {
	return readOne(identityForm, path, func(text string) (Papers, error) { return identityForm.parsePapers(text, Member) })
}

// WritePapers puts a site's papers in a private file, at once.
func WritePapers(path string, papers Papers) error {
	return writeWhole(path, []string{papers.Reveal()}, nil, os.Rename)
}

func readOne[T any](f form, path string, parse func(string) (T, error)) (T, error) {
	var none T
	lines, err := f.read(path)
	if err != nil {
		return none, err
	}
	var found []T
	for i, line := range lines {
		if content(line) == "" {
			continue
		}
		one, err := parse(content(line))
		if err != nil {
			return none, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		found = append(found, one)
	}
	if len(found) != 1 {
		return none, fmt.Errorf("%s holds %d %ss; it must hold one, from %q", path, len(found), f.name, f.source)
	}
	return found[0], nil
}

// A ringFile keeps a file's lines, so that an edit loses no comment.
type ringFile struct {
	lines []string
	ring  Ring
	at    []int // the line of each secret, repeats included
}

func readRing(path string) (ringFile, error) {
	lines, err := secretForm.read(path)
	if err != nil {
		return ringFile{}, err
	}
	file := ringFile{lines: lines}
	for i, line := range lines {
		if content(line) == "" {
			continue
		}
		s, err := Parse(content(line))
		if err != nil {
			return ringFile{}, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		file.at = append(file.at, i)
		if !file.ring.Accepts(s.authority) {
			file.ring = append(file.ring, s)
		}
	}
	switch {
	case len(file.ring) == 0:
		const fix = "copy the cluster's file here, or make a new one with"
		return ringFile{}, fmt.Errorf("%s holds no secret; %s %q", path, fix, secretForm.source)
	case len(file.ring) > MaxRing:
		return ringFile{}, fmt.Errorf("%s holds more than %d secrets; take out those no longer in use", path, MaxRing)
	}
	return file, nil
}

// content is a line without its comment.
func content(line string) string {
	text, _, _ := strings.Cut(line, "#")
	return strings.TrimSpace(text)
}

// CheckArguments refuses a command line with a secret or token in it, which an
// error or a log would go on to repeat.
func CheckArguments(args []string) error {
	for i, arg := range args {
		if f, found := formIn(arg); found {
			return fmt.Errorf("argument %d holds %s, where other users can see it; "+
				"save it in a file, and name that with --%s-file", i+1, f.one(), f.name)
		}
	}
	return nil
}

func checkPath(path string) error {
	if f, found := formIn(path); found {
		return fmt.Errorf("%s was given in place of a file's name, where other users can see it; "+
			"save it in a file, and name that", f.one())
	}
	return nil
}

// read returns the lines of a private file.
func (f form) read(path string) ([]string, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	unreadable := func(err error) error {
		return fmt.Errorf("cannot read the %s file %s: %w; name a file made by %q", f.name, path, cause(err), f.source)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, unreadable(err)
	}
	if exposed(info) {
		return nil, fmt.Errorf("the %s file is open to other users; run: chmod 600 %s", f.name, ShellWord(path))
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) > maxFile {
		return nil, unreadable(fmt.Errorf("it is over %d KiB", maxFile>>10))
	}
	return strings.Split(strings.ReplaceAll(strings.TrimRight(string(data), "\r\n"), "\r\n", "\n"), "\n"), nil
}

// Print writes a secret or token as a line. If that goes to a file, which a shell
// creates for all to read, it makes the file private first.
func Print(w io.Writer, credential interface{ Reveal() string }) error {
	if file, ok := w.(*os.File); ok {
		if info, err := file.Stat(); err == nil && exposed(info) {
			if err := file.Chmod(0o600); err != nil {
				return fmt.Errorf("cannot make the output private: %w; write to a file of your own", cause(err))
			}
		}
	}
	_, err := fmt.Fprintln(w, credential.Reveal())
	return err
}

// cause leaves out the path, which the caller's message has already.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// ShellWord writes a path for a command that a person will paste.
func ShellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if strings.Trim(strings.ToLower(path), "abcdefghijklmnopqrstuvwxyz0123456789/._-") == "" {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
