// Package yamlfile reads YAML as people save it, and refuses what the library would
// take for something that they did not mean. Config files, specs, alerts and scenarios are
// all walked by File.Walk, so their keys follow the same rules. It knows none of their fields.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`) // as the library counts lines
	bang      = regexp.MustCompile(`(?:&[\w-]+\s+)?!`)                  // after an anchor, if any

	// Text from a web page has no-break spaces, and files that cat has joined have a BOM each.
	unseen = strings.NewReplacer("\u00a0", " ", "\ufeff", "")
)

var errCurly = errors.New(`it is in curly quotes, which YAML takes for a part of the value; use straight ones, ' or "`)

// A File is text that has been tidied, with each line still in its place.
type File struct {
	Name  string
	Lines []string
	bangs map[position]bool
}

type position struct{ line, column int }

// Read takes UTF-8, or UTF-16 with a BOM.
func Read(name string, source io.Reader) (File, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return File{}, err
	} else if len(data) > MaxSize {
		return File{}, fmt.Errorf("%s is over %d MiB", name, MaxSize>>20)
	}
	f := File{name, lineBreak.Split(unseen.Replace(string(data)), -1), map[position]bool{}}
	for i, line := range f.Lines {
		if !utf8.ValidString(line) {
			return File{}, fmt.Errorf("%s:%d: this line is not UTF-8; save the file as UTF-8", name, i+1)
		} else if strings.TrimSpace(line) == "" {
			f.Lines[i] = "" // YAML forbids a tab even there
		}
		f.findBangs(i+1, line)
	}
	return f, nil
}

// ReadItems reads a file that has one item in each document, or a list of them.
func ReadItems(name string, source io.Reader) (f File, items []*yaml.Node, err error) {
	f, err = Read(name, source)
	if err != nil {
		return f, nil, err
	}
	roots, err := f.Documents()
	for _, root := range roots {
		items = append(items, Items(root)...)
	}
	if len(items) > MaxItems {
		return f, nil, fmt.Errorf("%s has over %d items, which is more than a cluster takes", name, MaxItems)
	}
	return f, items, err
}

// Documents gives the root of each document that is not empty. Its errors repeat no value.
func (f File) Documents() (roots []*yaml.Node, _ error) {
	size := meter{name: f.Name}
	for decoder := yaml.NewDecoder(strings.NewReader(strings.Join(f.Lines, "\n"))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, f.explain(err)
		}
		if err := size.measure(&document, 0, 0); err != nil {
			return nil, err
		}
		if root := Resolve(document.Content[0]); root.Tag != "!!null" {
			roots = append(roots, root)
		}
	}
}

// Resolve gives the node that an alias stands for, and any other node itself.
func Resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// Items takes one thing for a list of it, and nothing for an empty list.
func Items(node *yaml.Node) []*yaml.Node {
	node = Resolve(node)
	switch {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.Tag == "!!null":
		return nil
	}
	return []*yaml.Node{node}
}

// Text gives a scalar's value, with no space around it. It is empty for any other node.
func (f File) Text(node *yaml.Node) (string, error) {
	node = Resolve(node)
	text := strings.TrimSpace(node.Value)
	switch {
	case node.Style&yaml.TaggedStyle != 0 || f.bangs[position{node.Line, node.Column}]:
		return "", errors.New("YAML drops a leading !; put the value in single quotes")
	case node.Style == 0 && strings.IndexAny(text, "“”‘’„") == 0:
		return "", errCurly
	case node.Tag == "!!null":
		return "", nil
	}
	return text, nil
}

// findBangs notes each bare !, which the library drops with no trace, and which would
// turn a predicate into its opposite. A node begins there, or at its anchor.
func (f File) findBangs(number int, line string) {
	column, counted := 1, 0
	for _, match := range bang.FindAllStringIndex(line, -1) {
		for _, at := range []int{match[0], match[1] - 1} {
			column, counted = column+utf8.RuneCountInString(line[counted:at]), at
			f.bangs[position{number, column}] = true
		}
	}
}
