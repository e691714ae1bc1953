package alert

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/config/yamlfile"
)

var fieldNames = []string{
	"name", "on", "zone", "metric", "value", "over", "under", "when", "state", "event", "rules", "by", "resolved_by",
	"for", "resolve_after", "labels", webhook, alertmanager,
}

// Read gives the rules of a YAML file, which has one in each document, or a list
// of them. A mistake is reported with the file's name and its line.
func Read(name string, source io.Reader) (rules []*treelinev1.AlertRule, _ error) {
	file, items, err := yamlfile.ReadItems(name, source)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		r, err := readRule(file, yamlfile.Resolve(item))
		if err != nil {
			return nil, err
		}
		rules = append(rules, r.written)
	}
	if len(rules) == 0 {
		return nil, fmt.Errorf("%s holds no alert; \"treeline alert apply --help\" shows one", name)
	}
	return rules, nil
}

var ruleForm = yamlfile.Form{
	Name:     func(f yamlfile.Field) (string, error) { return f.Name, oneOf("field", f.Name, fieldNames...) },
	Repeated: "%s is already on line %d; remove one, or put a line of --- between two alerts",
}

func readRule(file yamlfile.File, node *yaml.Node) (*rule, error) {
	if node.Kind != yaml.MappingNode {
		return nil, file.Errorf(node.Line,
			"this is no alert; write lines like name: congested, with a space after the colon")
	}
	w, lines := &treelinev1.AlertRule{}, map[string]int{}
	err := file.Walk(node, ruleForm, func(field yamlfile.Field) error {
		lines[field.Name] = field.Line
		return setField(file, w, field.Name, field.Value)
	})
	if err != nil {
		return nil, err
	}
	if lines["resolve_after"] != 0 && w.ResolveAfterS == 0 && spelling.Tidy(w.On) == string(judge.Event) {
		err := wrong("resolve_after", "an event lasts no time, so it would resolve as it fires; give 1s or more")
		return nil, file.At(lines["resolve_after"], err)
	}
	r, err := compile(w)
	return r, file.At(cmp.Or(lines[setting.Blamed(err)], node.Line), err)
}

func setField(file yamlfile.File, w *treelinev1.AlertRule, field string, node *yaml.Node) error {
	if field == "labels" {
		return setLabels(file, w, node)
	}
	values := []*yaml.Node{node}
	takesList := field == "by" || field == webhook || field == alertmanager
	if takesList && node.Kind == yaml.SequenceNode {
		values = node.Content
	}
	for _, value := range values {
		text, err := file.Text(value)
		if err != nil {
			return wrong(field, "%v", err)
		} else if text == "" {
			return wrong(field, "give one plain value, or remove the line")
		}
		if err := setText(w, field, text); err != nil {
			return err
		}
	}
	return nil
}

func setText(w *treelinev1.AlertRule, field, text string) (err error) {
	switch field {
	case "over":
		return setLimit(w, field, text, &w.Over, &w.OverShare)
	case "under":
		return setLimit(w, field, text, &w.Under, &w.UnderShare)
	case "by":
		w.By = append(w.By, strings.Split(text, ",")...)
	case "for":
		w.ForS = new(uint32)
		*w.ForS, err = seconds(field, text)
	case "resolve_after":
		w.ResolveAfterS, err = seconds(field, text)
	case webhook, alertmanager:
		addReceiver(w, field, text)
	default:
		words := map[string]*string{
			"name": &w.Name, "on": &w.On, "zone": &w.Zone, "metric": &w.Metric, "value": &w.Value, "when": &w.When,
			"state": &w.State, "event": &w.Event, "rules": &w.Rules, "resolved_by": &w.ResolvedBy,
		}
		*words[field] = text
	}
	return err
}

func setLabels(file yamlfile.File, w *treelinev1.AlertRule, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return wrong("labels", "write them like {severity: page, team: noc}")
	}
	for _, label := range yamlfile.Fields(node) {
		text, err := file.Text(label.Value)
		if err != nil {
			return wrong("labels", "%v", err)
		}
		w.Labels = append(w.Labels, &treelinev1.AlertLabel{Name: label.Key, Value: text})
	}
	return nil
}

func setLimit(w *treelinev1.AlertRule, field, text string, limit, asShare **float64) error {
	if units.IsPercent(text) {
		share, err := units.Percent(text)
		if err != nil {
			return wrong(field, "%v", err)
		}
		*asShare = &share
		return nil
	}
	amount, err := units.ParseAmount(text)
	if err != nil {
		return wrong(field, "%v", err)
	}
	*limit, w.Unit = &amount.Number, amount.Unit
	return nil
}

func seconds(field, text string) (uint32, error) {
	count, err := units.Seconds(text)
	if err != nil {
		return 0, wrong(field, "%v", err)
	}
	return count, nil
}
