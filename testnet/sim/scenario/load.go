package scenario

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/yamlfile"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

//go:embed builtin/*.yaml
var builtins embed.FS

// Builtins names the built-in scenarios.
func Builtins() []string {
	files, _ := builtins.ReadDir("builtin") // it is embedded
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// Builtin returns the file of a built-in scenario, if there is one of that name.
func Builtin(name string) ([]byte, bool) {
	text, err := builtins.ReadFile("builtin/" + strings.ToLower(name) + ".yaml")
	return text, err == nil
}

// Load reads the built-in scenario of that name, or else the file.
func Load(name string) (*Scenario, error) {
	if text, ok := Builtin(name); ok {
		return Parse(strings.ToLower(name), bytes.NewReader(text))
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is neither a file nor a built-in scenario; %s", name, spelling.Suggest(name, Builtins()))
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return Parse(name, file)
}

// Parse reads and checks a scenario. The files and folders that it names are relative to path.
func Parse(path string, source io.Reader) (*Scenario, error) {
	s := &Scenario{Window: Duration(builtin.DefaultWindow)}
	if err := s.read(path, source); err != nil {
		return nil, err
	}
	return s, s.check(s.origin.mistake)
}

// read lays a file over s.
func (s *Scenario) read(path string, source io.Reader) error {
	tidied, err := yamlfile.Read(path, source)
	if err != nil {
		return err
	}
	documents, err := tidied.Documents()
	if err != nil {
		return err
	} else if len(documents) == 0 {
		return fmt.Errorf("%s is empty; start from the output of: treeline sim backbone --print", path)
	}
	if len(documents) > 1 {
		return fmt.Errorf("%s holds more than one document; give each scenario a file of its own", path)
	}
	file := origin{tidied, documents[0]}
	if base := file.find("base"); base != nil {
		baseText, ok := Builtin(base.Value)
		if !ok {
			return file.mistake("base", "%q is no built-in scenario; %s", base.Value, spelling.Suggest(base.Value, Builtins()))
		}
		if err := s.read(base.Value, bytes.NewReader(baseText)); err != nil {
			return err
		}
	}
	s.dropReplaced(file)
	if err := file.decode(file.root, reflect.ValueOf(s).Elem()); err != nil {
		return err
	}
	// A path and the rules keep their letter case.
	if spelt := file.find("captures"); spelt != nil && s.Captures != "" {
		s.Captures = spelt.Value
		if !filepath.IsAbs(s.Captures) {
			s.Captures = filepath.Join(filepath.Dir(path), s.Captures)
		}
	}
	s.Name, s.origin = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), file
	return s.readRules(file)
}

// dropReplaced forgets the base's sites or workload where the file has another kind.
func (s *Scenario) dropReplaced(file origin) {
	has := func(fields ...string) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return file.find(field) != nil })
	}
	if has("names", "captures") {
		s.Sites, s.Zones = 0, 0
	}
	if has("sites", "captures") {
		s.Names = nil
	}
	if s.Flows != nil && has("walks") || s.Walks != nil && has("flows", "captures") {
		s.Metrics = nil // walks feed none that traffic does
	}
	if has("walks", "captures") {
		s.Flows, s.Feeds, s.Paths = nil, nil, nil
	}
	if has("flows", "captures") {
		s.Walks = nil
	}
	if !s.HasRules() && has("events") {
		s.Flows, s.Walks, s.Metrics, s.Policies = nil, nil, nil, nil
		s.Feeds, s.Paths = nil, nil
	}
	if has("flows", "walks", "captures") {
		s.Events, s.Rules = nil, ""
	}
}
