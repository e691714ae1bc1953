package scenario

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

const repeated = "mapping key %q already defined at line %d; remove one of the two"

// decode lays a node over a value, which keeps the fields that the node leaves out.
// Letter case means nothing, except in a string that is asTyped.
func (o origin) decode(node *yaml.Node, into reflect.Value) error {
	node = yamlfile.Resolve(node)
	kind := into.Kind()
	if node.Tag == "!!null" {
		if kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
			into.SetZero()
		}
		return nil
	}
	switch kind {
	case reflect.Pointer:
		if into.IsNil() {
			into.Set(reflect.New(into.Type().Elem()))
		}
		return o.decode(node, into.Elem())
	case reflect.Struct:
		return o.decodeStruct(node, into)
	case reflect.Slice:
		return o.decodeList(node, into)
	case reflect.Map:
		return o.decodeMap(node, into)
	default:
		return o.At(node.Line, decodeScalar(node, into))
	}
}

func (o origin) decodeStruct(node *yaml.Node, into reflect.Value) error {
	var names []string
	fields := map[string]reflect.Value{}
	for field, value := range into.Fields() {
		name := cmp.Or(field.Tag.Get("yaml"), strings.ToLower(field.Name))
		if field.IsExported() && name != "-" {
			names = append(names, name)
			fields[name] = value
		}
	}
	switch into.Interface().(type) {
	case Link, Metric: // each stands whole, and may be given as its first field alone
		into.SetZero()
		if node.Kind == yaml.ScalarNode {
			return o.decode(node, into.Field(0))
		}
	}
	if node.Kind != yaml.MappingNode {
		return o.Errorf(node.Line, "this must be a mapping of the fields %s", strings.Join(names, ", "))
	}
	form := yamlfile.Form{Repeated: repeated, Name: func(field yamlfile.Field) (string, error) {
		if !slices.Contains(names, field.Name) {
			return "", fmt.Errorf("unknown field %q; %s", field.Name, spelling.Suggest(field.Name, names))
		}
		return field.Name, nil
	}}
	return o.Walk(node, form, func(field yamlfile.Field) error { return o.decode(field.Value, fields[field.Name]) })
}

func (o origin) decodeList(node *yaml.Node, into reflect.Value) error {
	mayBeBare := into.Type() == reflect.TypeFor[Choices]() && node.Kind == yaml.ScalarNode
	if node.Kind != yaml.SequenceNode && !mayBeBare {
		return o.Errorf(node.Line, "this must be a list, like [a, b]")
	}
	into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	for _, item := range yamlfile.Items(node) {
		if yamlfile.Resolve(item).Tag == "!!null" {
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		if err := o.decode(item, value); err != nil {
			return err
		}
		into.Set(reflect.Append(into, value))
	}
	return nil
}

func (o origin) decodeMap(node *yaml.Node, into reflect.Value) error {
	if node.Kind != yaml.MappingNode {
		return o.Errorf(node.Line, "this must be a mapping, like {server_port: 443}")
	}
	into.Set(reflect.MakeMap(into.Type()))
	form := yamlfile.Form{Repeated: repeated, Name: func(field yamlfile.Field) (string, error) { return field.Name, nil }}
	return o.Walk(node, form, func(field yamlfile.Field) error {
		value := reflect.New(into.Type().Elem()).Elem()
		err := o.decode(field.Value, value)
		into.SetMapIndex(reflect.ValueOf(field.Name), value)
		return err
	})
}

// asTyped is a string that keeps its letter case.
type asTyped string

var scalarWords = map[reflect.Kind]string{
	reflect.Int:     "a whole number, like 36",
	reflect.Float64: "a number, like 1.5",
	reflect.Bool:    "true or false",
	reflect.String:  "one name",
}

func decodeScalar(node *yaml.Node, into reflect.Value) error {
	scalar := yaml.Node{Kind: yaml.ScalarNode, Style: node.Style, Value: node.Value}
	if into.Type() != reflect.TypeFor[asTyped]() {
		scalar.Value = strings.ToLower(scalar.Value)
	}
	if figure, ok := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr()); ok {
		return figure.UnmarshalText([]byte(scalar.Value))
	}
	// The library would round a fraction down without a word.
	fraction := into.Kind() == reflect.Int && scalar.ShortTag() == "!!float"
	if node.Kind != yaml.ScalarNode || fraction || scalar.Decode(into.Addr().Interface()) != nil {
		return fmt.Errorf("this must be %s", scalarWords[into.Kind()])
	}
	return nil
}
