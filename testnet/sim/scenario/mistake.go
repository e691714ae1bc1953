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

	"github.com/treeline-net/treeline/node/spelling"
	"github.com/treeline-net/treeline/node/yamlfile"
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

func child(node *yaml.Node, step string) (found *yaml.Node) {
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(node.Content) {
			return node.Content[i]
		}
		return nil
	}
	var fields map[string]yaml.Node // with those that << merges in
	_ = node.Decode(&fields)        // what is no mapping has none
	for name, value := range fields {
		// A merged field may be spelt in another case than the later one that replaces it.
		if strings.EqualFold(name, step) && (found == nil || cmp.Or(value.Line-found.Line, value.Column-found.Column) > 0) {
			found = &value
		}
	}
	return found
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
	text, fix := err.Error(), ""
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
	} else if strings.Contains(text, "already defined") {
		fix = "; remove one of the two"
	}
	return fmt.Errorf("%s: %s%s", path, text, fix)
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
