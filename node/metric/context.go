package metric

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

const inContext = "in_context"

var errContextForm = errors.New("write it like in_context: {congested: {tolerance: 0.5%}}")

func (m *Metric) setOnlyIn(w *treelinev1.Spec) error {
	for i, name := range w.OnlyIn {
		w.OnlyIn[i] = spelling.Tidy(name)
		if err := checkName("only_in", w.OnlyIn[i]); err != nil {
			return err
		}
	}
	slices.Sort(w.OnlyIn) // their order must not reach the hash
	w.OnlyIn = slices.Compact(w.OnlyIn)
	m.OnlyIn = w.OnlyIn
	if len(w.OnlyIn) > aggregate.MaxContexts {
		return mistake("only_in", "name at most %d contexts", aggregate.MaxContexts)
	}
	return nil
}

func (m *Metric) setContexts(w *treelinev1.Spec) error {
	if len(w.InContext) > aggregate.MaxContexts {
		return mistake(inContext, "name at most %d contexts", aggregate.MaxContexts)
	}
	for _, c := range w.InContext {
		name := spelling.Tidy(c.GetContext())
		if err := checkName(inContext, name); err != nil {
			return err
		}
		field := inContext + "." + name
		t, threshold, err := m.precisionOf(cmp.Or(c.Tolerance, w.Tolerance), cmp.Or(c.Threshold, w.Threshold))
		switch own := m.Tolerance; {
		case err != nil:
			return blame(field, err)
		case slices.ContainsFunc(m.Contexts, func(other aggregate.Context) bool { return other.Name == name }):
			return mistake(field, "it is named twice; remove one")
		case c.Tolerance == nil && c.Threshold == nil:
			return mistake(field, "it asks for nothing; %v", errContextForm)
		case t.Absolute > own.Absolute || t.Share > own.Share || t.Relative > own.Relative:
			return mistake(field, "a part of its tolerance is wider than in the spec's own, %s; "+
				"give the spec the coarse one, and contexts the finer", toleranceText(w.Tolerance))
		case threshold > m.Threshold:
			return mistake(field, "its threshold is over the spec's own, %s; "+
				"give the spec the high one, and contexts the lower", units.FormatPercent(m.Threshold))
		}
		c.Context, m.Contexts = name, append(m.Contexts, aggregate.Context{Name: name, Tolerance: t, Threshold: threshold})
	}
	return nil
}

// unknownContexts gives warnings and no error, since the rules may be applied later.
func (m *Metric) unknownContexts(known []string) (warnings []string) {
	check := func(field, name, effect string) {
		advice := "apply rules that have it"
		if len(known) > 0 {
			advice = spelling.Suggest(name, known)
		}
		if !slices.Contains(known, name) {
			warning := fmt.Sprintf("%s: no rules at sites have the context %q, so %s; %s", field, name, effect, advice)
			warnings = append(warnings, warning)
		}
	}
	for _, c := range m.Contexts {
		check(inContext, c.Name, "its precision applies nowhere")
	}
	for _, name := range m.OnlyIn {
		check("only_in", name, "no site measures in it")
	}
	return warnings
}

// contexts reads each context's fields as it would those of a spec.
func (r reader) contexts(node *yaml.Node) error {
	contexts := yamlfile.Fields(node)
	if len(contexts) == 0 {
		return blame(inContext, errContextForm)
	}
	for _, context := range contexts {
		name := spelling.Tidy(context.Key)
		r.lines[inContext+"."+name] = context.Line
		if context.Value.Kind != yaml.MappingNode {
			return r.file.At(context.Line, blame(inContext, errContextForm))
		}
		own := reader{&treelinev1.Spec{}, map[string]int{}, r.file}
		form := yamlfile.Form{Name: contextField, Repeated: repeatedField}
		if err := r.file.Walk(context.Value, form, own.field); err != nil {
			return err
		}
		precision := &treelinev1.InContext{Context: name, Tolerance: own.spec.Tolerance, Threshold: own.spec.Threshold}
		r.spec.InContext = append(r.spec.InContext, precision)
	}
	return nil
}

func contextField(field yamlfile.Field) (string, error) {
	known := []string{"threshold", "tolerance"}
	if !slices.Contains(known, field.Name) {
		return "", unknown("field of a context", field.Name, known)
	}
	return field.Name, nil
}

// contextsText writes what follows "in_context:".
func contextsText(contexts []*treelinev1.InContext) string {
	var text strings.Builder
	for _, c := range contexts {
		fmt.Fprintf(&text, "\n  %s:", c.GetContext())
		if c.GetTolerance() != nil {
			text.WriteString("\n    tolerance: " + toleranceText(c.GetTolerance()))
		}
		if c.Threshold != nil {
			text.WriteString("\n    threshold: " + units.FormatPercent(c.GetThreshold()))
		}
	}
	return text.String()
}
