package scenario

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/testnet/sim/network"
)

// rulesName is the same in every scenario, since the hosts of a tree follow from its name.
const rulesName = "sim"

// HasRules reports whether the scenario compares placements of rules, and not ways to keep metrics.
func (s *Scenario) HasRules() bool { return s.Rules != "" || s.Events != nil }

// Deploy places the scenario's rules.
func (s *Scenario) Deploy(policy placement.Policy) (*placement.Deployment, error) {
	return placement.Deploy(rulesName, s.Rules, policy, rules.Options{})
}

// OnEachLink returns the scenario once for each preset, the fastest first, unless it names its links.
func (s *Scenario) OnEachLink() (each []*Scenario) {
	if s.Links != (Link{}) {
		return []*Scenario{s}
	}
	for _, preset := range slices.SortedFunc(maps.Keys(network.Presets), func(a, b string) int {
		return cmp.Compare(network.Presets[b].Bandwidth, network.Presets[a].Bandwidth)
	}) {
		c := s.Clone()
		c.Links.Preset = preset
		each = append(each, c)
	}
	return each
}

// readRules takes the rules as the file spells them, or from the file that it names.
func (s *Scenario) readRules(file origin) error {
	node := file.find("rules")
	if node == nil {
		return nil
	}
	s.Rules = node.Value
	path := strings.TrimSpace(node.Value)
	apart := !strings.ContainsAny(path, ";\n") && strings.EqualFold(filepath.Ext(path), ".rules")
	if apart {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(file.Name), path)
		}
		text, err := readStart(path, lang.MaxSource+1)
		if err != nil {
			return file.mistake("rules", "%v; name a file of rules, relative to the scenario", err)
		}
		s.Rules = string(text)
	}
	_, err := lang.Parse(path, []byte(s.Rules))
	first, located := errors.AsType[*lang.Mistake](err)
	switch {
	case err == nil:
		return nil
	case !located:
		return file.mistake("rules", "%v", err)
	case apart:
		return first
	case node.Style == yaml.LiteralStyle:
		return file.Errorf(node.Line+first.Line, "%s", first.Message)
	}
	return file.mistake("rules", "%s", first.Message)
}

// rules does for a scenario of rules what metrics does for the others.
func (c *checker) rules() {
	c.require(c.Rules != "", "events", "events are for rules; add those, like rules: edge.rules")
	c.require(len(c.Events) > 0, "rules", "rules need events; list some, like events: [{type: Session, rate: 100}]")
	if !c.require(c.Metrics == nil, "metrics", "a scenario of rules has no metrics; remove them") {
		return
	}
	d, err := c.Deploy(placement.Policies[0])
	if c.require(err == nil, "rules", "%v", err) {
		c.specs = nil
		c.rulesTree = d.Tree()
		c.program = d.Program
		c.events()
	}
}

// Program is the scenario's rules.
func (s *Scenario) Program() *lang.Program { return s.program }

func readStart(path string, most int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, most))
}
