package field

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// MaxPredicate is the most bytes in a predicate, which bounds its nesting and cost too.
const MaxPredicate = 16 << 10

// A Predicate picks directions of flows. It is never changed. A nil one picks all.
type Predicate struct {
	test  test
	uses  Uses
	named []netip.Prefix // its addresses of traffic
}

// Judge says whether the predicate picks a path. It is Maybe only where what is not known
// matters: `protocol == "tcp" and vlan == 7` is No for UDP of any VLAN.
func (pr *Predicate) Judge(p *flowkey.Path) Verdict {
	if pr == nil {
		return Yes
	}
	return pr.test(p, p, 0)
}

// Uses lists the fields that it compares.
func (pr *Predicate) Uses() Uses {
	if pr == nil {
		return nil
	}
	return pr.uses
}

// Between judges all the paths whose columns each lie between those of lo and hi, as a coarse row or
// a page of kept flows does. It is Yes if it picks all of them, and No if none.
//
// Both are of one IP version. An address of a Route that is zero in lo alone may be any, or none, and
// so may flags and names that differ. A column that only one of them knows may be unknown, or anything.
func (pr *Predicate) Between(lo, hi *flowkey.Path) Verdict {
	if pr == nil {
		return Yes
	}
	return pr.test(lo, hi, flowkey.Differences(lo, hi))
}

// The operators of a comparison, beside those of order.
const (
	among      = "in" // or ==
	contains   = "contains"
	startsWith = "startsWith"
	endsWith   = "endsWith"
)

// A comparison holds a field against constants, of which only among takes several.
type comparison struct {
	field, operator string
	constants       []constant
}

type constant struct {
	text   string
	quoted bool
	upTo   *constant // of a range
}

func (c constant) String() string { return either(c.quoted, strconv.Quote(c.text), c.text) }

func constantOf(node ast.Node) constant {
	switch n := node.(type) {
	case *ast.StringNode:
		return constant{text: n.Value, quoted: true}
	case *ast.BinaryNode:
		if n.Operator == ".." {
			first := constantOf(n.Left)
			return constant{text: first.text, upTo: new(constantOf(n.Right))}
		}
	}
	return constant{text: node.String()}
}

// camelCase finds the operators that expr does not know in lower case. Names are blind to the change.
var camelCase = regexp.MustCompile(`\b(starts|ends)with\b`)

// CompilePredicate reads expr's syntax, in any letter case. Of that language it
// takes only comparisons of a field with constants, joined by and, or and not. So
// the result cannot fail, allocate or read a clock. Blank text gives nil.
func CompilePredicate(text string, files Files) (*Predicate, error) {
	text = spelling.Tidy(text)
	if text == "" {
		return nil, nil
	}
	if len(text) > MaxPredicate {
		return nil, fmt.Errorf("it is over %d KiB long; use shorter prefixes, or a file of groups", MaxPredicate>>10)
	}
	tree, err := parser.Parse(camelCase.ReplaceAllString(text, "${1}With"))
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		err = fmt.Errorf("%s at column %d", syntax.Message, syntax.Column+1)
	}
	if err != nil {
		const form = `%w; write it like dst_port == 53 and src in "10.0.0.0/8", with addresses in quotes`
		return nil, fmt.Errorf(form, err)
	}
	c := compiler{vocabulary: newVocabulary(files)}
	root, err := c.condition(tree.Node)
	if err != nil {
		return nil, err
	}
	return &Predicate{root, c.uses, c.named}, nil
}

type compiler struct {
	vocabulary
	uses  Uses
	named []netip.Prefix
}

func (c *compiler) condition(node ast.Node) (test, error) {
	switch n := node.(type) {
	case *ast.BoolNode:
		return func(_, _ *path, _ flowkey.Columns) Verdict { return verdict(n.Value) }, nil
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			inner, err := c.condition(n.Node)
			return not(inner), err
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "and", "&&":
			return c.junction(n, and)
		case "or", "||":
			return c.junction(n, or)
		case "==", among:
			return c.comparison(n, among)
		case "!=":
			inner, err := c.comparison(n, among)
			return not(inner), err
		case "<", "<=", ">", ">=", contains, startsWith, endsWith:
			return c.comparison(n, n.Operator)
		}
	}
	return nil, fmt.Errorf("%.60q is no comparison; "+
		"write one like dst_port == 53, and negate it as not (dst_port == 53)", node)
}

func (c *compiler) junction(n *ast.BinaryNode, join func(a, b test) test) (test, error) {
	left, err := c.condition(n.Left)
	if err != nil {
		return nil, err
	}
	right, err := c.condition(n.Right)
	return join(left, right), err
}

var mirrored = strings.NewReplacer("<", ">", ">", "<")

func (c *compiler) comparison(n *ast.BinaryNode, operator string) (test, error) {
	name, ok := n.Left.(*ast.IdentifierNode)
	other := n.Right
	if !ok && strings.ContainsAny(n.Operator, "<=>") {
		name, ok = n.Right.(*ast.IdentifierNode)
		other, operator = n.Left, mirrored.Replace(operator)
	}
	if !ok {
		return nil, fmt.Errorf("%.60q does not compare a field with a constant; write it like dst_port == 53", n)
	}
	f, err := c.find("field", name.Value)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(c.uses, f) {
		c.uses = append(c.uses, f)
	}
	members := []ast.Node{other}
	if list, ok := other.(*ast.ArrayNode); ok && operator == among {
		members = list.Nodes
	}
	asked := comparison{field: f.Name, operator: operator}
	for _, member := range members {
		asked.constants = append(asked.constants, constantOf(member))
	}
	if operator != among && asked.constants[0].upTo != nil {
		return nil, fmt.Errorf("a range goes with in, as in %s in 80..89", f.Name)
	}
	c.named = append(c.named, f.named(asked)...)
	return f.compare(asked)
}

// compare makes a test of any path. One that does not know the field may have any value, unless
// the comparison asks for just those paths.
func (f *Field) compare(c comparison) (test, error) {
	given := len(c.constants)
	c.constants = slices.DeleteFunc(c.constants, func(k constant) bool {
		return c.operator == among && k.text == flowkey.Unknown && !f.knownIn(&path{})
	})
	unknown := either(len(c.constants) < given, Yes, Maybe)
	known, err := f.domain.compare(c)
	return func(lo, hi *path, differ flowkey.Columns) Verdict {
		differ &= f.Columns
		switch {
		case differ == 0 && f.knownIn(lo):
			return verdict(known.picks(lo))
		case differ == 0:
			return unknown
		case known.between == nil || f.Lookup != 0 || differ&flowkey.FromServer != 0,
			!f.knownIn(lo) || !f.knownIn(hi):
			return Maybe
		}
		return known.between(lo, hi)
	}, err
}
