package scenario

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/node/config/yamlfile"
)

// An origin is the file that a scenario came from, kept to point at its lines.
type origin struct {
	yamlfile.File
	root *yaml.Node
}

// find follows a path such as faults.2.at. It returns nil if the file has no such field.
func (o origin) find(path string) *yaml.Node {
	node := o.root
	for step := range strings.SplitSeq(path, ".") {
		node = child(node, step)
		if node == nil {
			return nil
		}
	}
	return node
}

func child(node *yaml.Node, step string) *yaml.Node {
	i, err := strconv.Atoi(step)
	if err == nil && node.Kind == yaml.SequenceNode && 0 <= i && i < len(node.Content) {
		return yamlfile.Resolve(node.Content[i])
	}
	for _, field := range yamlfile.Fields(node) {
		if field.Name == step {
			return field.Value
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
	return o.Errorf(node.Line, format, args...)
}
