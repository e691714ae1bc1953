package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

// An origin is the file that a scenario came from, kept to point at its lines.
type origin struct {
	path string
	root *yaml.Node
}

// find follows a path such as faults.2.at. It returns nil if the file has no such field.
func (o origin) find(path string) *yaml.Node {
	node := o.root
	for step := range strings.SplitSeq(path, ".") {
		if node = child(node, step); node == nil {
			return nil
		}
		node = cmp.Or(node.Alias, node)
	}
	return node
}

// list gives each item of a list as an origin of its own, so that the way to it is found once.
func (o origin) list(path string) (items []origin) {
	if node := o.find(path); node != nil {
		for _, item := range yamlfile.Items(node) {
			items = append(items, origin{o.path, yamlfile.Resolve(item)})
		}
	}
	return items
}

// checkRepeats refuses the first field that a mapping has twice. The library would word every pair of them.
func (o origin) checkRepeats(node *yaml.Node) error {
	lines := map[string]int{}
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			name := strings.ToLower(inner.Value)
			if lines[name] != 0 {
				const form = "%s:%d: mapping key %q already defined at line %d; remove one of the two"
				return fmt.Errorf(form, o.path, inner.Line, name, lines[name])
			}
			lines[name] = inner.Line
		}
		if err := o.checkRepeats(inner); err != nil {
			return err
		}
	}
	return nil
}

func child(node *yaml.Node, step string) *yaml.Node {
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(node.Content) {
			return node.Content[i]
		}
		return nil
	}
	// A mapping's own field comes before those that << merges in, and of those the first.
	var merged []*yaml.Node
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		name, value := yamlfile.Resolve(node.Content[i]), node.Content[i+1]
		if name.Tag == "!!merge" {
			merged = yamlfile.Items(value)
		} else if strings.EqualFold(name.Value, step) {
			return value
		}
	}
	for _, other := range merged {
		if found := child(yamlfile.Resolve(other), step); found != nil {
			return found
		}
	}
	return nil
}

// mistake blames a field, or else the nearest one around it that the file has.
func (o origin) mistake(field, format string, args ...any) error {
	node := o.find(field)
	for node == nil {
		if dot := strings.LastIndex(field, "."); dot < 0 {
			node = o.root
		} else {
			field = field[:dot]
			node = o.find(field)
		}
	}
	return fmt.Errorf("%s:%d: %s", o.path, node.Line, fmt.Sprintf(format, args...))
}

var (
	unknownField = regexp.MustCompile(`(?s)^field (.*) not found in type scenario\.(\w+)$`)
	wrongType    = regexp.MustCompile("(?s)^cannot unmarshal !!\\w+ (?:`(.*)` )?into (\\S+)$")
)

// explain rewords the YAML library's first complaint for the person who wrote the file.
func explain(path string, err error) error {
	text := err.Error()
	if typeError, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = typeError.Errors[0]
	}
	line, text := yamlfile.CutLine(text)
	if line > 0 {
		path += ":" + strconv.Itoa(line)
	}
	if m := unknownField.FindStringSubmatch(text); m != nil {
		text = fmt.Sprintf("unknown field %q; %s", m[1], spelling.Suggest(m[1], fieldsOf(m[2])))
	} else if m := wrongType.FindStringSubmatch(text); m != nil {
		text = "this must be " + inWords(m[2])
	}
	return fmt.Errorf("%s: %s", path, text)
}

func inWords(goType string) string {
	switch {
	case goType == "int":
		return "a whole number, like 36"
	case goType == "float64":
		return "a number, like 1.5"
	case goType == "bool":
		return "true or false"
	case goType == "string":
		return "one name"
	case strings.HasPrefix(goType, "map["):
		return "a mapping, like {server_port: 443}"
	case strings.HasPrefix(goType, "[]"):
		return "a list, like [a, b]"
	}
	_, name, _ := strings.Cut(goType, ".")
	return "a mapping of the fields " + strings.Join(fieldsOf(name), ", ")
}

// fieldsOf lists the fields of one of this package's types, as a file names them.
func fieldsOf(typeName string) []string {
	var names []string
	for _, value := range []any{Scenario{}, Flows{}, Surge{}, Walks{}, Metric{}, Tolerance{}, Link{}, Fault{}, Events{}} {
		if t := reflect.TypeOf(value); strings.EqualFold(t.Name(), typeName) {
			for field := range t.Fields() {
				if name := field.Tag.Get("yaml"); field.IsExported() && name == "" {
					names = append(names, strings.ToLower(field.Name))
				} else if field.IsExported() && name != "-" {
					names = append(names, name)
				}
			}
		}
	}
	return names
}
