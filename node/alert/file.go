package alert

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/spelling"
)

// MaxFile is the most bytes in a file of rules.
const MaxFile = 1 << 20

var fieldNames = []string{
	"name", "on", "zone", "metric", "value", "over", "under", "when", "state", "event", "rules", "by", "resolved_by",
	"for", "resolve_after", "labels", webhook, alertmanager,
}

// Read gives the rules of a YAML file, which has one in each document, or a list
// of them. A mistake is reported with the file's name and its line.
func Read(name string, file io.Reader) (rules []*treelinev1.AlertRule, err error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxFile+1))
	if len(data) > MaxFile || err != nil {
		return nil, cmp.Or(err, fmt.Errorf("%s is over %d MiB; split it", name, MaxFile>>20))
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && len(rules) == 0:
			return nil, fmt.Errorf("%s holds no rule; \"treeline alert apply --help\" shows one", name)
		case errors.Is(err, io.EOF):
			return rules, nil
		case err != nil:
			cause := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml:"), " line ")
			return nil, fmt.Errorf("%s:%s; indent with plain spaces, and put one after each colon", name, cause)
		}
		items := document.Content
		if top := items[0]; top.Kind == yaml.SequenceNode || top.Tag == "!!null" {
			items = top.Content
		}
		for _, item := range items {
			r, line, err := readRule(cmp.Or(item.Alias, item))
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", name, line, err)
			}
			rules = append(rules, r.written)
		}
	}
}

// readRule also gives the line of a mistake.
func readRule(node *yaml.Node) (*rule, int, error) {
	if node.Kind != yaml.MappingNode {
		return nil, node.Line, errors.New("this is no rule; write lines like name: congested, with a space after the colon")
	}
	w, lines := &treelinev1.AlertRule{}, map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		field, line := strings.ReplaceAll(spelling.Tidy(pair[0].Value), "-", "_"), pair[0].Line
		if first := lines[field]; first != 0 {
			return nil, line, fmt.Errorf("%s is already on line %d; remove one, or put a line of --- between two rules", field, first)
		}
		if err := oneOf("field", field, fieldNames...); err != nil {
			return nil, line, err
		}
		if err := setField(w, field, cmp.Or(pair[1].Alias, pair[1])); err != nil {
			return nil, line, err
		}
		lines[field] = line
	}
	if line := lines["resolve_after"]; line != 0 && w.ResolveAfterS == 0 && spelling.Tidy(w.On) == string(judge.Event) {
		return nil, line, wrong("resolve_after", "an event lasts no time, so it would resolve as it fires; give 1s or more")
	}
	r, err := compile(w)
	if m, ok := errors.AsType[*mistake](err); ok {
		return nil, cmp.Or(lines[m.field], node.Line), err
	}
	return r, node.Line, err
}

func setField(w *treelinev1.AlertRule, field string, node *yaml.Node) (err error) {
	if field == "labels" {
		return setLabels(w, node)
	}
	if field == "by" && node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			w.By = append(w.By, scalar(item))
		}
		return nil
	}
	text := scalar(node)
	if text == "" {
		return wrong(field, "give one plain value, or remove the line")
	}
	switch field {
	case "over":
		return setLimit(field, text, &w.Over, &w.OverShare)
	case "under":
		return setLimit(field, text, &w.Under, &w.UnderShare)
	case "by":
		w.By = strings.Split(text, ",")
	case "for":
		w.ForS = new(uint32)
		*w.ForS, err = seconds(field, text)
	case "resolve_after":
		w.ResolveAfterS, err = seconds(field, text)
	case webhook, alertmanager:
		if w.Receiver != "" {
			return wrong(field, "a rule has one receiver; write a second rule for the other")
		}
		w.Receiver, w.Url = field, text
	default:
		*map[string]*string{
			"name": &w.Name, "on": &w.On, "zone": &w.Zone, "metric": &w.Metric, "value": &w.Value, "when": &w.When, "state": &w.State,
			"event": &w.Event, "rules": &w.Rules, "resolved_by": &w.ResolvedBy,
		}[field] = text
	}
	return err
}

// scalar is empty for anything but a plain value.
func scalar(node *yaml.Node) string {
	if node = cmp.Or(node.Alias, node); node.Tag == "!!null" {
		return ""
	}
	return strings.TrimSpace(node.Value)
}

func setLabels(w *treelinev1.AlertRule, node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return wrong("labels", "write them like {severity: page, team: noc}")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		w.Labels = append(w.Labels, &treelinev1.AlertLabel{Name: pair[0].Value, Value: scalar(pair[1])})
	}
	return nil
}

func setLimit(field, text string, limit, asShare **float64) error {
	if digits, share := strings.CutSuffix(text, "%"); share {
		limit, text = asShare, strings.TrimSpace(digits)+"e-2"
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return wrong(field, "give a number with no unit, like 1500 or 5e9, or a share like 20%%")
	}
	*limit = &number
	return nil
}

func seconds(field, text string) (uint32, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(spelling.Tidy(text), " ", ""))
	if err != nil || d < 0 || d%time.Second != 0 {
		return 0, wrong(field, "give whole seconds with their unit, like 30s or 5m")
	}
	return uint32(min(d/time.Second, math.MaxUint32)), nil
}
