package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

// load applies a file, which it saves as etc/t.yaml, beneath a command line.
func load(t *testing.T, text string, args ...string) (*pflag.FlagSet, Origins, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	flags := pflag.NewFlagSet("node", pflag.ContinueOnError)
	flags.String(FileFlag, "", "")
	flags.String("site", "", "")
	flags.String("http", "127.0.0.1:7402", "")
	flags.String("secret-file", "", "")
	flags.String("weights", "", "")
	flags.StringSlice("join", nil, "")
	DurationVar(flags, new(time.Duration), "window", 0, "")
	flags.Int("workers", 0, "")
	flags.Bool("verbose", false, "")
	MarkPaths(flags, "secret-file")
	MarkPairs(flags, "weights")
	err := errors.Join(os.Mkdir("etc", 0o700), os.WriteFile("etc/t.yaml", []byte(text), 0o600), flags.Parse(append(args, "--config=etc/t.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	origins, err := Apply(flags)
	return flags, origins, err
}

func changed(flags *pflag.FlagSet) string {
	var words []string
	for _, name := range keys(flags) {
		if flags.Changed(name) {
			words = append(words, fmt.Sprint(name, "=", flags.Lookup(name).Value))
		}
	}
	return strings.Join(words, " ")
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	const clean = "site: jp/a\njoin: [a:1, b:2]\nwindow: 90s\nverbose: true\nsecret-file: s\nhttp: ''\nworkers: 10\nweights: bulk=2,critical=3\n"
	const want = "http= join=[a:1,b:2] secret-file=etc/s site=jp/a verbose=true weights=bulk=2,critical=3 window=1m30s workers=10"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean": clean, "UTF-16": utf16,
		"BOM and CRLF": "\ufeff" + with("\n", "\r\n"),
		"blank lines":  "\n\n" + with("\n", "  \n \t\n\n"),
		"markers":      "---\n# ours\n" + clean + "---\n",
		"letter case":  with("site", "Site", "secret-file", "SECRET_FILE", "true", "Yes", "90s", "90 S"),
		"blocks":       with(" [a:1, b:2]", "\n  - a:1\n  - b:2", " bulk=2,critical=3", "\n  bulk: 2\n  critical: 3"),
		"as flags":     with("[a:1, b:2]", "a:1,b:2", "site", "--site"),
		"spaced list":  with("[a:1, b:2]", "a:1 , b:2"),
		"from the web": with(" ", "\u00a0"),
		"leading zero": with("10", "010"),
	} {
		if flags, _, err := load(t, text); err != nil || changed(flags) != want {
			t.Errorf("%s: got %s, %v", name, changed(flags), err)
		}
	}
}

func TestFlagsWinOverVariablesAndThoseOverTheFile(t *testing.T) {
	t.Setenv("TREELINE_SITE", "variable")
	t.Setenv("TREELINE_JOIN", "c:3, d:4")
	t.Setenv("TREELINE_SECRET_FILE", "s")
	t.Setenv("TREELINE_WORKERS", "")
	flags, origins, err := load(t, "site: file\njoin: [a:1]\nworkers: 5\nverbose: true\n", "--site=flag", "--verbose=false")
	if want := "join=[c:3,d:4] secret-file=s site=flag verbose=false workers=5"; err != nil || changed(flags) != want {
		t.Errorf("got %s, %v", changed(flags), err)
	}
	// The text names a flag that the file sets, and must not count.
	const cause = "bad --workers"
	for blamed, origin := range map[string]string{
		"workers": "etc/t.yaml:3: ", "join": "TREELINE_JOIN: ", "site": "", "http": "", "": "",
	} {
		err := fmt.Errorf("%w", setting.Errorf(blamed, cause))
		if got := origins.Locate(err).Error(); got != origin+cause {
			t.Errorf("%s: got %q, want it at %q", blamed, got, origin)
		}
	}
	t.Setenv("TREELINE_SITES", "a")
	if got, want := Strays(flags), `TREELINE_SITES is ignored; did you mean "TREELINE_SITE"?`; !slices.Equal(got, []string{want}) {
		t.Errorf("strays: %q", got)
	}
}

func TestAMistakeGetsItsLineAndTheWayOut(t *testing.T) {
	leaked := secret.New().Reveal()
	for text, want := range map[string]string{
		"\r\n\r\nwindw: 5s":                     `t.yaml:3: unknown key "windw"; did you mean "window"?`,
		"config: other.yaml":                    `t.yaml:1: unknown key "config"; choose from http, join,`,
		"site: a\nSITE: b":                      "t.yaml:2: site is already on line 1",
		"site:a":                                "t.yaml:1: this is no setting",
		"site: a\n---\nsite: b":                 "t.yaml:3: a second document",
		"site: a\nhttp: b\n  join: c":           "t.yaml:3: mapping values are not allowed",
		"http:":                                 "t.yaml:1: http is empty",
		"site: [a, b]":                          "t.yaml:1: site takes a plain value",
		"join: &a [*a]":                         "t.yaml:1: this is nested over 32 deep",
		"site: ! (port == 53)":                  "t.yaml:1: site: YAML drops a leading !",
		"site: &a ! (port == 53)":               "t.yaml:1: site: YAML drops a leading !",
		"http: a\rsite: ! (port == 53)":         "t.yaml:2: site: YAML drops a leading !",
		"secret-file: “s”":                      "t.yaml:1: secret-file: it is in curly quotes",
		"secret-file: $HOME/s":                  "t.yaml:1: variables are not expanded in secret-file; write the path out, or set TREELINE_SECRET_FILE",
		"window: 60":                            `t.yaml:1: window cannot be "60"; give a number and a unit`,
		"workers: 1,000":                        `t.yaml:1: workers cannot be "1,000"; give a whole number`,
		"verbose: maybe":                        `t.yaml:1: verbose cannot be "maybe"; give true or false`,
		"\nsecret-file: " + leaked:              "t.yaml:2: this holds a secret",
		strings.Repeat("#", yamlfile.MaxSize+1): "t.yaml is over 1 MiB",
	} {
		_, _, err := load(t, text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, leaked) {
			t.Errorf("got %q, want one line with %q", got, want)
		}
	}
}
