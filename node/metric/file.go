package metric

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/spelling"
)

// MaxFile is the most bytes in a file of specs.
const MaxFile = 1 << 20

// Read gives the specs of a YAML file, which has one in each document, or a list
// of them, with their defaults filled in. A mistake is reported with the file's name and its line.
func Read(name string, file io.Reader) ([]*treelinev1.Spec, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxFile+1))
	if err != nil {
		return nil, err
	} else if len(data) > MaxFile {
		return nil, fmt.Errorf("%s is over %d MiB; split it", name, MaxFile>>20)
	}
	var specs []*treelinev1.Spec
	text := lineBreak.Split(string(data), -1)
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(name, err)
		}
		for _, item := range items(document.Content[0]) {
			spec, err := readSpec(item, text)
			if err != nil {
				return nil, fmt.Errorf("%s:%w", name, err)
			}
			specs = append(specs, spec)
		}
	}
	if len(specs) == 0 {
		return nil, fmt.Errorf("%s holds no spec; \"treeline metric show top_dst\" prints one to start from", name)
	}
	return specs, nil
}

var (
	syntaxLine  = regexp.MustCompile(`^yaml:(?: line (\d+:))?`)
	lineBreak   = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`) // as the library counts lines
	leadingBang = regexp.MustCompile(`^(?:&\S+\s+)?!`)                    // after an anchor, if any
)

func syntaxError(name string, err error) error {
	return fmt.Errorf("%s:%s; indent with plain spaces, put one after each colon, and put a predicate in single quotes",
		name, syntaxLine.ReplaceAllString(err.Error(), "$1"))
}

// items takes one thing for a list of it, and nothing for an empty list.
func items(node *yaml.Node) []*yaml.Node {
	switch node = resolve(node); {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.Tag == "!!null":
		return nil
	}
	return []*yaml.Node{node}
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// A reader fills in a spec, and remembers the line of each field.
type reader struct {
	spec  *treelinev1.Spec
	lines map[string]int
	text  []string // of the file, by line
}

// afterBang finds the bare ! that the library drops with no trace, and that would
// turn a predicate into its opposite.
func (r reader) afterBang(node *yaml.Node) bool {
	if node.Line > len(r.text) {
		return false
	}
	line := []rune(r.text[node.Line-1])
	return node.Column <= len(line) && leadingBang.MatchString(string(line[node.Column-1:]))
}

func readSpec(node *yaml.Node, text []string) (*treelinev1.Spec, error) {
	r := reader{&treelinev1.Spec{}, map[string]int{}, text}
	if node = resolve(node); node.Kind != yaml.MappingNode {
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
		if err := r.field(name, line, resolve(pair[1])); err != nil {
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
	values := items(node)
	if len(values) == 0 {
		return fmt.Errorf("%d: %s is empty; fill it in, or remove the line", line, name)
	}
	for _, value := range values {
		var err error
		switch value = resolve(value); {
		case value.Style&yaml.TaggedStyle != 0, name == "predicate" && r.afterBang(value):
			err = errors.New("YAML drops a leading !; write not in its place")
		case value.Kind != yaml.ScalarNode, len(values) > 1 && name != "value" && name != "edges" && name != "only_in":
			err = errors.New("give one plain value here")
		default:
			err = fields[name](r.spec, strings.TrimSpace(value.Value))
		}
		if err != nil {
			return fmt.Errorf("%d: %s: %w", value.Line, name, err)
		}
	}
	return nil
}
