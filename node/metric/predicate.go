package metric

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// MaxPredicate is the most bytes in a predicate, which bounds its nesting and cost too.
const MaxPredicate = 16 << 10

const maxVLAN = 4095

type path = flowkey.Path

// VLAN names the one field of a path that flow exports do not give.
const VLAN = "vlan"

// A Predicate picks directions of flows. It is never changed.
type Predicate struct {
	Picks  func(*flowkey.Path) bool
	fields []string // that it compares
}

// Reads reports whether the predicate, which may be nil, looks at a field.
func (pr *Predicate) Reads(field string) bool { return pr != nil && slices.Contains(pr.fields, field) }

// A test is a part of a predicate.
type test = func(*path) bool

// ends are the four ways to name an end of a path.
var ends = map[string]func(*path) netip.AddrPort{
	"src":    func(p *path) netip.AddrPort { return p.Src },
	"dst":    func(p *path) netip.AddrPort { return p.Dst },
	"client": func(p *path) netip.AddrPort { return either(p.FromServer, p.Dst, p.Src) },
	"server": func(p *path) netip.AddrPort { return either(p.FromServer, p.Src, p.Dst) },
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// A number is a field of a path that is not an address.
type number struct {
	of   func(*path) int
	most int
}

var numbers = func() map[string]number {
	fields := map[string]number{
		"protocol":   {func(p *path) int { return int(p.Protocol) }, 255},
		VLAN:         {func(p *path) int { return int(p.VLAN) }, maxVLAN},
		"ip_version": {func(p *path) int { return either(p.Src.Addr().Is4(), 4, 6) }, 6},
	}
	for name, end := range ends {
		fields[name+"_port"] = number{func(p *path) int { return int(end(p).Port()) }, 65535}
	}
	return fields
}()

// CompilePredicate reads expr's syntax, in any letter case. Of that language it
// takes only comparisons of a field with constants, joined by and, or and not. So
// the result cannot fail, allocate or read a clock. Blank text gives nil.
func CompilePredicate(text string) (*Predicate, error) {
	text = spelling.Tidy(text)
	if text == "" {
		return nil, nil
	}
	if len(text) > MaxPredicate {
		return nil, fmt.Errorf("it is over %d KiB long; use shorter prefixes, or a file of groups", MaxPredicate>>10)
	}
	tree, err := parser.Parse(text)
	if syntax, ok := errors.AsType[*file.Error](err); ok {
		err = fmt.Errorf("%s at column %d", syntax.Message, syntax.Column+1)
	}
	if err != nil {
		return nil, fmt.Errorf(`%w; write it like dst_port == 53 and src in "10.0.0.0/8", with addresses in quotes`, err)
	}
	pr := &Predicate{}
	pr.Picks, err = pr.condition(tree.Node)
	if err != nil {
		return nil, err
	}
	return pr, nil
}

func (pr *Predicate) condition(node ast.Node) (test, error) {
	switch n := node.(type) {
	case *ast.BoolNode:
		return func(*path) bool { return n.Value }, nil
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			return negated(pr.condition(n.Node))
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "and", "&&", "or", "||":
			return pr.junction(n)
		case "==", "in":
			return pr.membership(n)
		case "!=":
			return negated(pr.membership(n))
		case "<", "<=", ">", ">=":
			return pr.order(n)
		}
	}
	return nil, fmt.Errorf("%.60q is no comparison; "+
		"write one like dst_port == 53, and negate it as not (dst_port == 53)", node)
}

func negated(inner test, err error) (test, error) {
	return func(p *path) bool { return !inner(p) }, err
}

func (pr *Predicate) junction(n *ast.BinaryNode) (test, error) {
	left, err := pr.condition(n.Left)
	if err != nil {
		return nil, err
	}
	right, err := pr.condition(n.Right)
	if n.Operator == "and" || n.Operator == "&&" {
		return func(p *path) bool { return left(p) && right(p) }, err
	}
	return func(p *path) bool { return left(p) || right(p) }, err
}

// sides finds which side of a comparison is the field.
func (pr *Predicate) sides(n *ast.BinaryNode) (field string, constant ast.Node, swapped bool, err error) {
	name, ok := n.Left.(*ast.IdentifierNode)
	constant, swapped = n.Right, !ok
	if swapped {
		name, ok = n.Right.(*ast.IdentifierNode)
		constant = n.Left
	}
	switch {
	case !ok || swapped && n.Operator == "in":
		return "", nil, false, fmt.Errorf("%.60q does not compare a field with a constant; write it like dst_port == 53", n)
	case ends[name.Value] == nil && numbers[name.Value].of == nil:
		fields := append(slices.Sorted(maps.Keys(ends)), slices.Sorted(maps.Keys(numbers))...)
		return "", nil, false, unknown("field", name.Value, fields)
	}
	pr.fields = append(pr.fields, name.Value)
	return name.Value, constant, swapped, nil
}

func (pr *Predicate) membership(n *ast.BinaryNode) (test, error) {
	field, constant, _, err := pr.sides(n)
	if err != nil {
		return nil, err
	}
	members := []ast.Node{constant}
	if list, ok := constant.(*ast.ArrayNode); ok {
		members = list.Nodes
	}
	if end := ends[field]; end != nil {
		prefixes, err := prefixesOf(field, members)
		return func(p *path) bool { return prefixes.Contains(end(p).Addr().Unmap()) }, err
	}
	spans, err := spansOf(field, members)
	of := numbers[field].of
	return func(p *path) bool {
		value := of(p)
		return slices.ContainsFunc(spans, func(s [2]int) bool { return s[0] <= value && value <= s[1] })
	}, err
}

func (pr *Predicate) order(n *ast.BinaryNode) (test, error) {
	field, constant, swapped, err := pr.sides(n)
	if err != nil {
		return nil, err
	}
	if ends[field] != nil {
		return nil, fmt.Errorf(`addresses have no order; write %s in "10.0.0.0/8"`, field)
	}
	limit, err := numberOf(field, constant)
	of, below, equal := numbers[field].of, (n.Operator[0] == '<') != swapped, strings.HasSuffix(n.Operator, "=")
	return func(p *path) bool {
		value := of(p)
		return either(value == limit, equal, value < limit == below)
	}, err
}

func prefixesOf(field string, members []ast.Node) (*bart.Lite, error) {
	prefixes := new(bart.Lite)
	for _, member := range members {
		text, ok := member.(*ast.StringNode)
		if !ok {
			return nil, fmt.Errorf(`%s is an address, and %.40s is not; `+
				`give an address or a prefix in quotes, like "10.0.0.0/8"`, field, member)
		}
		prefix, err := spelling.ExactPrefix(text.Value)
		if err != nil {
			return nil, err
		}
		prefixes.Insert(prefix)
	}
	return prefixes, nil
}

func spansOf(field string, members []ast.Node) (spans [][2]int, err error) {
	for _, member := range members {
		limits, span := [2]ast.Node{member, member}, [2]int{}
		if r, ok := member.(*ast.BinaryNode); ok && r.Operator == ".." {
			limits = [2]ast.Node{r.Left, r.Right}
		}
		for i := range span {
			if span[i], err = numberOf(field, limits[i]); err != nil {
				return nil, err
			}
		}
		if span[0] > span[1] {
			return nil, fmt.Errorf("the range %d..%d is empty; put the lesser number first", span[0], span[1])
		}
		spans = append(spans, span)
	}
	return spans, nil
}

func numberOf(field string, node ast.Node) (int, error) {
	most := numbers[field].most
	if n, ok := node.(*ast.IntegerNode); ok && n.Value <= most {
		return n.Value, nil
	}
	if field != "protocol" {
		return 0, fmt.Errorf("%s cannot be %.40s; give a whole number from 0 to %d, with no quotes", field, node, most)
	}
	if protocol, ok := flowkey.ParseProtocol(strings.Trim(node.String(), `"`)); ok {
		return int(protocol), nil
	}
	return 0, fmt.Errorf(`unknown protocol %.40s; give a name like "tcp", "udp" or "icmp", or a number up to %d`,
		node, most)
}
