package yamlfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// A Field is one key of a mapping, and its value.
type Field struct {
	Key   string // as it was typed
	Name  string // in lower case, with _ for -
	Line  int
	Value *yaml.Node // never an alias
}

// Fields lists a mapping's own fields, and then those that << merges in and that it has not yet.
// Any other node has none.
func Fields(mapping *yaml.Node) (fields []Field) {
	mapping = Resolve(mapping)
	if mapping.Kind != yaml.MappingNode {
		return nil
	}
	var merged []*yaml.Node
	listed := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := Resolve(pair[0]), Resolve(pair[1])
		if key.Tag == "!!merge" && holdsMappings(value) {
			merged = append(merged, Items(value)...)
			continue
		}
		name := strings.ReplaceAll(spelling.Tidy(key.Value), "-", "_")
		fields = append(fields, Field{key.Value, name, pair[0].Line, value})
		listed[name] = true
	}
	for _, other := range merged {
		for _, field := range Fields(other) {
			if !listed[field.Name] {
				fields = append(fields, field)
				listed[field.Name] = true
			}
		}
	}
	return fields
}

func holdsMappings(node *yaml.Node) bool {
	return !slices.ContainsFunc(Items(node), func(item *yaml.Node) bool { return Resolve(item).Kind != yaml.MappingNode })
}

// A Form says which fields a kind of mapping takes, and words the mistakes in its keys.
type Form struct {
	// Name gives the name that a field goes by, or says why there is no such field.
	Name func(Field) (string, error)
	// Repeated is the format for a field that is given twice. It takes the name and the first line.
	Repeated string
}

// Walk visits each of a mapping's Fields, under the name that the form gives it. It stops at the first
// that is unknown, repeated or refused, and puts the field's line on the error unless that has one.
func (f File) Walk(mapping *yaml.Node, form Form, visit func(Field) error) error {
	lines := map[string]int{}
	for _, field := range Fields(mapping) {
		name, err := form.Name(field)
		if err != nil {
			return f.At(field.Line, err)
		}
		if first := lines[name]; first != 0 {
			return f.Errorf(field.Line, form.Repeated, name, first)
		}
		lines[name], field.Name = field.Line, name
		if err := visit(field); err != nil {
			return f.At(field.Line, err)
		}
	}
	return nil
}

// A located error has a file's name and a line before its text.
type located struct{ error }

func (l located) Unwrap() error { return l.error }

// At puts the file's name and a line before an error that has none yet. Nil stays nil.
func (f File) At(line int, err error) error {
	if _, has := errors.AsType[located](err); has || err == nil {
		return err
	}
	return located{fmt.Errorf("%s:%d: %w", f.Name, line, err)}
}

// Errorf is fmt.Errorf, At a line.
func (f File) Errorf(line int, format string, args ...any) error {
	return f.At(line, fmt.Errorf(format, args...))
}
