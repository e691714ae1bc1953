package metric

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

// Read gives the specs of a YAML file, which has one in each document, or a list
// of them, with their defaults filled in. A mistake is reported with the file's name and its line.
func Read(name string, source io.Reader) ([]*treelinev1.Spec, error) {
	file, items, err := yamlfile.ReadItems(name, source)
	if err != nil {
		return nil, err
	}
	var specs []*treelinev1.Spec
	for _, item := range items {
		spec, err := readSpec(item, file)
		if err != nil {
			return nil, fmt.Errorf("%s:%w", name, err)
		}
		specs = append(specs, spec)
	}
	if len(specs) == 0 {
		return nil, fmt.Errorf("%s holds no spec; \"treeline metric show top_dst\" prints one to start from", name)
	}
	return specs, nil
}

// A reader fills in a spec, and remembers the line of each field.
type reader struct {
	spec  *treelinev1.Spec
	lines map[string]int
	file  yamlfile.File
}

func readSpec(node *yaml.Node, file yamlfile.File) (*treelinev1.Spec, error) {
	r := reader{&treelinev1.Spec{}, map[string]int{}, file}
	if node = yamlfile.Resolve(node); node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%d: this is no spec; write lines like name: dns_bytes, with a space after the colon", node.Line)
	}
	if err := r.mapping("", node); err != nil {
		return nil, err
	}
	compiled, err := Compile(r.spec)
	if m, ok := errors.AsType[*Mistake](err); ok {
		return nil, fmt.Errorf("%d: %w", cmp.Or(r.lines[m.Field], node.Line), err)
	} else if err != nil {
		return nil, err
	}
	return compiled.Written, nil
}

// synonyms are the other names that a field goes by.
var synonyms = map[string]string{"values": "value", "period": "every"}

func (r reader) mapping(within string, node *yaml.Node) error {
	for pair := range slices.Chunk(node.Content, 2) {
		name, line := within+strings.ReplaceAll(spelling.Tidy(pair[0].Value), "-", "_"), pair[0].Line
		name = cmp.Or(synonyms[name], name)
		if fields[name] == nil {
			return fmt.Errorf("%d: %w", line, unknown("field", strings.TrimPrefix(name, within), fieldsWithin(within)))
		}
		if first := r.lines[name]; first != 0 {
			return fmt.Errorf("%d: %s is already on line %d; remove one, or put a line of --- between two specs", line, name, first)
		}
		r.lines[name] = line
		if err := r.field(name, line, yamlfile.Resolve(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

func (r reader) field(name string, line int, node *yaml.Node) error {
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 && len(fieldsWithin(name+".")) > 0 {
		return r.mapping(name+".", node)
	}
	if name == inContext && node.Kind != yaml.ScalarNode {
		return r.contexts(line, node)
	}
	values := yamlfile.Items(node)
	if len(values) == 0 {
		return fmt.Errorf("%d: %s is empty; fill it in, or remove the line", line, name)
	}
	for _, value := range values {
		value = yamlfile.Resolve(value)
		text, err := r.file.Text(value)
		switch {
		case err != nil:
		case value.Kind != yaml.ScalarNode, len(values) > 1 && name != "value" && name != "edges" && name != "only_in":
			err = errors.New("give one plain value here")
		default:
			err = fields[name](r.spec, text)
		}
		if err != nil {
			return fmt.Errorf("%d: %s: %w", value.Line, name, err)
		}
	}
	return nil
}
