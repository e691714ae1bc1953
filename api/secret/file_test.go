//go:build unix

package secret

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	ring := Ring{New(), New()}
	a, b, token := ring[0].Reveal(), ring[1].Reveal(), must(ring.NewToken(time.Now(), "bulk"))
	for name, saved := range map[string]func(string) string{
		"clean":    func(s string) string { return s },
		"unended":  strings.TrimSpace,
		"capitals": strings.ToUpper,
		"Windows":  func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"comments": func(s string) string { return "# ours\n\n\t" + strings.ReplaceAll(s, "\n", " # May\n\n ") },
		"UTF-16": func(s string) string {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s))
		},
	} {
		if got, err := ReadRing(save(t, saved(a+"\n"+b+"\n"+a+"\n"))); !slices.Equal(got.Authorities(), ring.Authorities()) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, ring)
		}
		if got, err := ReadToken(save(t, saved(token.Reveal()+"\n"))); got.Key != token.Key {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, token)
		}
	}
}

func TestBadFilesGetTheCauseAndNoSecret(t *testing.T) {
	ring := Ring{New()}
	text, token := ring[0].Reveal(), must(ring.NewToken(time.Now(), "bulk")).Reveal()
	open, many := save(t, text), ""
	if err := os.Chmod(open, 0o640); err != nil {
		t.Fatal(err)
	}
	for range MaxRing + 1 {
		many += New().Reveal() + "\n"
	}
	for want, path := range map[string]string{
		"holds no secret":              save(t, "# nothing\n"),
		":2: the secret is cut short":  save(t, "\n"+text[:len(text)-1]),
		":1: the secret is cut short":  save(t, text[:50]+text[51:]+"a"),
		":2: this is no secret":        save(t, text+"\n"+text[1:]),
		"give it with --token-file":    save(t, token),
		"more than 8 secrets":          save(t, many),
		"over 64 KiB":                  save(t, strings.Repeat("#", maxFile+1)),
		"run: chmod 600 " + open:       open,
		"no such file":                 open + "x",
		"is a directory":               t.TempDir(),
		"secret was given in place of": text,
		"token was given in place of":  token,
	} {
		_, err := ReadRing(path)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, text[20:40]) || strings.Contains(got, token[110:130]) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestRotationKeepsCommentsLinksAndOrder(t *testing.T) {
	old := New()
	target, link := save(t, "# ours\r\n"+old.Reveal()+"\r\n"), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	refuses := func(stages ...func(string) (Ring, error)) {
		t.Helper()
		before := string(must(os.ReadFile(target)))
		for i, stage := range stages {
			if _, err := stage(link); err == nil || string(must(os.ReadFile(target))) != before {
				t.Errorf("stage %d ran out of turn: %v", i, err)
			}
		}
	}
	refuses(Create, Promote)
	added := must(Add(link))
	refuses(Add, Drop)
	promoted := must(Promote(link))
	refuses(Add, Promote)
	fresh := added[1]
	if got, want := fmt.Sprint(added, promoted, must(Drop(link))), fmt.Sprint(Ring{old, fresh}, Ring{fresh, old}, Ring{fresh}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := string(must(os.ReadFile(target))); got != "# ours\n"+fresh.Reveal()+"\n" {
		t.Errorf("the file is %q", got)
	}
	if files := must(os.ReadDir(filepath.Dir(target))); len(files) != 1 || must(files[0].Info()).Mode() != 0o600 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestPrintMakesItsFilePrivate(t *testing.T) {
	file := must(os.Create(filepath.Join(t.TempDir(), "secret")))
	defer file.Close()
	if err := file.Chmod(0o644); err != nil {
		t.Fatal(err)
	}
	s := New()
	if err := Print(file, s); err != nil || !must(ReadRing(file.Name())).Accepts(s.authority) {
		t.Errorf("the file does not hold the secret: %v", err)
	}
}
