package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

// A file is one that is being applied.
type file struct {
	yamlfile.File
	flags *pflag.FlagSet
}

func applyFile(flags *pflag.FlagSet, origins Origins, path string) error {
	text, err := read(path)
	if err != nil {
		return fmt.Errorf("cannot read the config: %w; name a YAML file with --%s", err, FileFlag)
	}
	f := file{text, flags}
	if i := slices.IndexFunc(f.Lines, holdsSecret); i >= 0 {
		return f.mistake(i+1, "%w", errSecret)
	}
	pairs, err := f.parse()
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

func read(path string) (yamlfile.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return yamlfile.File{}, err
	}
	defer source.Close()
	return yamlfile.Read(path, source)
}

func (f file) mistake(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", f.Name, line, fmt.Errorf(format, args...))
}

// parse gives the keys and their values, by turns.
func (f file) parse() ([]*yaml.Node, error) {
	switch roots, err := f.Documents(); {
	case len(roots) == 0:
		return nil, err
	case roots[0].Kind != yaml.MappingNode:
		return nil, f.mistake(roots[0].Line, "this is no setting; write lines like site: jp/chubu/nagaoka, with a space after the colon")
	case len(roots) > 1:
		return nil, f.mistake(roots[1].Line, "a second document begins here; give each node a file of its own")
	default:
		return roots[0].Content, nil
	}
}

func (f file) apply(flag *pflag.Flag, line int, node *yaml.Node) error {
	_, repeats := flag.Value.(pflag.SliceValue)
	values := []*yaml.Node{node}
	switch node = yamlfile.Resolve(node); {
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
		text, err := f.text(flag, yamlfile.Resolve(value))
		if err == nil {
			err = set(f.flags, flag.Name, text)
		}
		if err != nil {
			return f.mistake(value.Line, "%w", err)
		}
	}
	return nil
}

// text is a value as the command line would have it. What a flag takes is known
// from the word that its usage has in back quotes.
func (f file) text(flag *pflag.Flag, node *yaml.Node) (string, error) {
	takes, _ := pflag.UnquoteUsage(flag)
	text, err := f.Text(node)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag.Name, err)
	case node.Kind == yaml.MappingNode && strings.Contains(takes, "="):
		var pairs []string
		for pair := range slices.Chunk(node.Content, 2) {
			pairs = append(pairs, pair[0].Value+"="+yamlfile.Resolve(pair[1]).Value)
		}
		return strings.Join(pairs, ","), nil
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("%s takes a plain value here; put it in single quotes if it has brackets or a colon", flag.Name)
	case (takes == "file" || takes == "folder") && strings.HasPrefix(text, "$"):
		return "", fmt.Errorf("variables are not expanded in %s; write the path out, or set %s", flag.Name, variable(flag.Name))
	case takes == "file", takes == "folder":
		return f.locate(text)
	}
	return text, nil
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
	return filepath.Join(filepath.Dir(f.Name), path), nil
}
