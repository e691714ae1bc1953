package metric

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/setting"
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
		spec, err := readSpec(yamlfile.Resolve(item), file)
		if err != nil {
			return nil, err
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
	if node.Kind != yaml.MappingNode {
		return nil, file.Errorf(node.Line,
			"this is no spec; write lines like name: dns_bytes, with a space after the colon")
	}
	r := reader{&treelinev1.Spec{}, map[string]int{}, file}
	if err := r.mapping("", node); err != nil {
		return nil, err
	}
	compiled, err := Compile(r.spec)
	if err != nil {
		return nil, file.At(cmp.Or(r.lines[setting.Blamed(err)], node.Line), err)
	}
	return compiled.Written, nil
}

// synonyms are the other names that a field goes by.
var synonyms = map[string]string{"values": "value", "period": "every"}

const repeatedField = "%s is already on line %d; remove one, or put a line of --- between two specs"

// mapping reads the fields whose names begin with within, such as "tolerance.".
func (r reader) mapping(within string, node *yaml.Node) error {
	fullName := func(field yamlfile.Field) (string, error) {
		name := cmp.Or(synonyms[within+field.Name], within+field.Name)
		if fields[name] == nil {
			return "", unknown("field", field.Name, fieldsWithin(within))
		}
		return name, nil
	}
	return r.file.Walk(node, yamlfile.Form{Name: fullName, Repeated: repeatedField}, r.field)
}

func (r reader) field(field yamlfile.Field) error {
	name, node := field.Name, field.Value
	if first := r.lines[name]; first != 0 { // as mask.ipv4 can be, beside a mapping for mask
		return fmt.Errorf(repeatedField, name, first)
	}
	r.lines[name] = field.Line
	if node.Kind == yaml.MappingNode && len(node.Content) > 0 && len(fieldsWithin(name+".")) > 0 {
		return r.mapping(name+".", node)
	}
	if name == inContext && node.Kind != yaml.ScalarNode {
		return r.contexts(node)
	}
	values := yamlfile.Items(node)
	if len(values) == 0 {
		return fmt.Errorf("%s is empty; fill it in, or remove the line", name)
	}
	tooMany := len(values) > 1 && !slices.Contains([]string{"value", "key", "key_file", "edges", "only_in"}, name)
	for _, value := range values {
		value = yamlfile.Resolve(value)
		text, err := r.file.Text(value)
		switch {
		case err != nil:
		case value.Kind != yaml.ScalarNode || tooMany:
			err = errors.New("give one plain value here")
		default:
			err = fields[name](r.spec, text)
		}
		if err != nil {
			return r.file.At(value.Line, blame(name, err))
		}
	}
	return nil
}
