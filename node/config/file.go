package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/treeline-net/treeline/node/spelling"
)

// MaxFile is the most bytes in a file.
const MaxFile = 1 << 20

// A file is one that is being applied.
type file struct {
	path  string
	lines []string
	flags *pflag.FlagSet
}

func applyFile(flags *pflag.FlagSet, origins Origins, path string) error {
	text, err := read(path)
	if err != nil {
		return fmt.Errorf("cannot read the config: %w; name a YAML file with --%s", err, FileFlag)
	}
	f := file{path, strings.Split(text, "\n"), flags}
	if i := slices.IndexFunc(f.lines, holdsSecret); i >= 0 {
		return f.mistake(i+1, "%w", errSecret)
	}
	pairs, err := f.parse(text)
	if err != nil {
		return err
	}
	known, seen := keys(flags), map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		key, line := pair[0].Value, pair[0].Line
		name := strings.TrimPrefix(strings.ReplaceAll(spelling.Tidy(key), "_", "-"), "--")
		if !slices.Contains(known, name) {
			return f.mistake(line, "unknown key %q; %s", key, spelling.Suggest(name, known))
		}
		if seen[name] != 0 {
			return f.mistake(line, "%s is already on line %d; remove one, or give a list like [a, b]", name, seen[name])
		}
		seen[name] = line
		if origins[name] != "" {
			continue
		}
		if err := f.apply(flags.Lookup(name), line, pair[1]); err != nil {
			return err
		}
		if flags.Changed(name) {
			origins[name] = fmt.Sprintf("%s:%d", path, line)
		}
	}
	return nil
}

// blankLine matches the white space of an empty line, in which YAML forbids a tab.
var blankLine = regexp.MustCompile(`(?m)^[ \t]+\r?$`)

func read(path string) (string, error) {
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), MaxFile+1))
	if len(data) > MaxFile {
		err = fmt.Errorf("%s is over %d MiB", path, MaxFile>>20)
	}
	// Text that is copied from a web page has no-break spaces.
	return blankLine.ReplaceAllString(strings.ReplaceAll(string(data), "\u00a0", " "), ""), err
}

func (f file) mistake(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.path, line, fmt.Errorf(format, args...))
}

var syntaxLine = regexp.MustCompile(`^yaml:(?: line (\d+:))?`)

// parse gives the keys and their values, by turns.
func (f file) parse(text string) (pairs []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return pairs, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s:%s; indent with plain spaces, put one after each colon, and put a predicate or an IPv6 address in single quotes",
				f.path, syntaxLine.ReplaceAllString(err.Error(), "$1"))
		}
		switch root := document.Content[0]; {
		case root.Tag == "!!null":
		case root.Kind != yaml.MappingNode:
			return nil, f.mistake(root.Line, "this is no setting; write lines like site: jp/chubu/nagaoka, with a space after the colon")
		case pairs != nil:
			return nil, f.mistake(root.Line, "a second document begins here; give each node a file of its own")
		default:
			pairs = root.Content
		}
	}
}

func (f file) apply(flag *pflag.Flag, line int, node *yaml.Node) error {
	_, repeats := flag.Value.(pflag.SliceValue)
	values := []*yaml.Node{node}
	switch node = resolve(node); {
	case node.Tag == "!!null" && repeats:
		return nil
	case node.Tag == "!!null" && flag.Value.Type() != "string":
		return f.mistake(line, "%s is empty; fill it in, or remove the line for the default", flag.Name)
	case node.Tag == "!!null":
		return f.mistake(line, `%s is empty; fill it in, remove the line for the default, or write "" for none`, flag.Name)
	case node.Kind == yaml.SequenceNode && repeats:
		values = node.Content
	}
	for _, value := range values {
		text, err := f.text(flag, resolve(value))
		if err == nil {
			err = set(f.flags, flag.Name, text)
		}
		if err != nil {
			return f.mistake(value.Line, "%w", err)
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// text is a value as the command line would have it. What a flag takes is known
// from the word that its usage has in back quotes.
func (f file) text(flag *pflag.Flag, node *yaml.Node) (string, error) {
	takes, _ := pflag.UnquoteUsage(flag)
	text := strings.TrimSpace(node.Value)
	switch {
	case node.Kind == yaml.MappingNode && strings.Contains(takes, "="):
		var pairs []string
		for pair := range slices.Chunk(node.Content, 2) {
			pairs = append(pairs, pair[0].Value+"="+resolve(pair[1]).Value)
		}
		return strings.Join(pairs, ","), nil
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("%s takes a plain value here; put it in single quotes if it has brackets or a colon", flag.Name)
	case f.beginsWithBang(node):
		return "", fmt.Errorf("YAML drops the ! at the start of %s; put the value in single quotes", flag.Name)
	case strings.IndexAny(text, "“”‘’„") == 0:
		return "", fmt.Errorf(`%s is in curly quotes, which YAML takes for a part of the value; use straight ones, ' or "`, flag.Name)
	case (takes == "file" || takes == "folder") && strings.HasPrefix(text, "$"):
		return "", fmt.Errorf("variables are not expanded in %s; write the path out, or set %s", flag.Name, variable(flag.Name))
	case takes == "file", takes == "folder":
		return f.locate(text)
	}
	return text, nil
}

// beginsWithBang looks at the text, since the library drops a bare ! with no
// trace, which would turn a predicate into its opposite.
func (f file) beginsWithBang(node *yaml.Node) bool {
	if node.Style&yaml.TaggedStyle != 0 {
		return true
	}
	if node.Line > len(f.lines) {
		return false
	}
	line := []rune(f.lines[node.Line-1])
	return node.Column <= len(line) && line[node.Column-1] == '!'
}

// locate makes a path mean the same wherever the node is started.
func (f file) locate(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if path == "" || path == "-" || filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(filepath.Dir(f.path), path), nil
}
