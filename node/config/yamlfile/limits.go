package yamlfile

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Limits on a file. With them, whatever walks it takes time in proportion to its size.
const (
	// MaxSize is the most bytes in a file.
	MaxSize = 1 << 20
	// MaxExpanded is the most with each alias written out, counting each value's bytes and one more.
	MaxExpanded = 4 << 20
	// MaxDepth bounds the nesting, which an alias inside its own anchor would make endless.
	MaxDepth = 32
	// MaxFields is the most in a mapping.
	MaxFields = 128
	// MaxItems is the most that ReadItems gives.
	MaxItems = 1000
)

// A meter adds up what the documents of a file stand for.
type meter struct {
	name     string
	expanded int
}

// measure blames a line of the text that is being expanded, not one inside an anchor.
func (m *meter) measure(node *yaml.Node, depth, aliasLine int) error {
	line := aliasLine
	if line == 0 {
		line = node.Line
	}
	if node.Alias != nil {
		return m.measure(node.Alias, depth, line)
	}
	m.expanded += len(node.Value) + 1
	switch {
	case m.expanded > MaxExpanded:
		return fmt.Errorf("%s:%d: with its aliases written out, the file is over %d MiB; use fewer of them",
			m.name, line, MaxExpanded>>20)
	case depth > MaxDepth:
		return fmt.Errorf("%s:%d: this is nested over %d deep; check the brackets, and any alias inside its own anchor",
			m.name, line, MaxDepth)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*MaxFields:
		return fmt.Errorf("%s:%d: this has over %d fields; put a line of --- between two items", m.name, line, MaxFields)
	}
	for _, child := range node.Content {
		if err := m.measure(child, depth+1, aliasLine); err != nil {
			return err
		}
	}
	return nil
}
