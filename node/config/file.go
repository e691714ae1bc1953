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
		return f.Errorf(i+1, "%w", errSecret)
	}
	root, err := f.root()
	if root == nil {
		return err
	}
	form := yamlfile.Form{Name: f.flagName, Repeated: "%s is already on line %d; remove one, or give a list like [a, b]"}
	return f.Walk(root, form, func(field yamlfile.Field) error {
		if origins[field.Name] != "" {
			return nil
		}
		err := f.apply(flags.Lookup(field.Name), field.Value)
		if flags.Changed(field.Name) {
			origins[field.Name] = fmt.Sprintf("%s:%d", path, field.Line)
		}
		return err
	})
}

func read(path string) (yamlfile.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return yamlfile.File{}, err
	}
	defer source.Close()
	return yamlfile.Read(path, source)
}

// root gives the mapping that holds the settings, or nil if there is none.
func (f file) root() (*yaml.Node, error) {
	roots, err := f.Documents()
	switch {
	case len(roots) == 0:
		return nil, err
	case roots[0].Kind != yaml.MappingNode:
		return nil, f.Errorf(roots[0].Line,
			"this is no setting; write lines like site: jp/chubu/nagaoka, with a space after the colon")
	case len(roots) > 1:
		return nil, f.Errorf(roots[1].Line, "a second document begins here; give each node a file of its own")
	}
	return roots[0], nil
}

func (f file) flagName(field yamlfile.Field) (string, error) {
	name := strings.TrimPrefix(strings.ReplaceAll(field.Name, "_", "-"), "--")
	known := keys(f.flags)
	if !slices.Contains(known, name) {
		return "", fmt.Errorf("unknown key %q; %s", field.Key, spelling.Suggest(name, known))
	}
	return name, nil
}

func (f file) apply(flag *pflag.Flag, node *yaml.Node) error {
	_, repeats := flag.Value.(pflag.SliceValue)
	values := []*yaml.Node{node}
	switch {
	case repeats:
		values = yamlfile.Items(node)
	case node.Tag == "!!null" && flag.Value.Type() == "string":
		return fmt.Errorf(`%s is empty; fill it in, remove the line for the default, or write "" for none`, flag.Name)
	case node.Tag == "!!null":
		return fmt.Errorf("%s is empty; fill it in, or remove the line for the default", flag.Name)
	}
	for _, value := range values {
		text, err := f.text(flag, yamlfile.Resolve(value))
		if err == nil {
			err = set(f.flags, flag.Name, text)
		}
		if err != nil {
			return f.At(value.Line, err)
		}
	}
	return nil
}

// text is a value as the command line would have it.
func (f file) text(flag *pflag.Flag, node *yaml.Node) (string, error) {
	const (
		notPlain    = "%s takes a plain value here; put it in single quotes if it has brackets or a colon"
		notExpanded = "variables are not expanded in %s; write the path out, or set %s"
	)
	text, err := f.Text(node)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag.Name, err)
	case node.Kind == yaml.MappingNode && marked(flag, takesPairs):
		var pairs []string
		for _, field := range yamlfile.Fields(node) {
			pairs = append(pairs, field.Key+"="+field.Value.Value)
		}
		return strings.Join(pairs, ","), nil
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf(notPlain, flag.Name)
	case marked(flag, takesPath) && strings.HasPrefix(text, "$"):
		return "", fmt.Errorf(notExpanded, flag.Name, variable(flag.Name))
	case marked(flag, takesPath):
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
