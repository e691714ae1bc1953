package rules

import (
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// An OperatorView shows one operator of a plan in the words of the language.
// Events go up through Window and a branch, to each of the rules that share it.
type OperatorView struct {
	Window   []string     `json:"window"` // the contexts that wake it; none if it always runs
	Branches []BranchView `json:"alternatives"`
	WithinS  *float64     `json:"within_s"`
	Select   string       `json:"select"`
	Consume  bool         `json:"consume"`
	Indexes  []IndexView  `json:"indexes"`
	Rules    []RuleView   `json:"rules"`
}

// A BranchView is one alternative of an operator.
type BranchView struct {
	Filters    []FilterView `json:"filters"`
	Pattern    string       `json:"pattern"`
	Join       []string     `json:"join"` // the conditions that name several events
	Waits      bool         `json:"waits"`
	Aggregates []string     `json:"aggregates"`
	GroupBy    []string     `json:"group_by"`
}

// A FilterView is an event of a pattern, with the conditions that name only it.
type FilterView struct {
	Event string   `json:"event"`
	Where []string `json:"where"`
}

// An IndexView is the events that a pattern holds, and what it looks them up by.
type IndexView struct {
	Event string   `json:"event"`
	By    []string `json:"by"`
}

// A RuleView is the part of a plan that a rule has to itself.
type RuleView struct {
	Name   string   `json:"name"`
	Line   int      `json:"line"`
	Action string   `json:"action"` // project, initiate, terminate or switch
	Window []string `json:"window"`
	// By alternative: any HAVING, and the event that it derives or the context that it changes.
	Having []string `json:"having"`
	Result []string `json:"result"`
}

var (
	actionNames = [...]string{
		lang.Derive: "project", lang.Initiate: "initiate", lang.Terminate: "terminate", lang.Switch: "switch",
	}
	selectionNames = [...]string{lang.Each: "each", lang.First: "first", lang.Last: "last"}
)

// Explain shows the plan's operators, in the order in which they see an event.
func (p *Plan) Explain() []OperatorView {
	return mapped(p.operators, p.explainOperator)
}

func (p *Plan) explainOperator(op *operator) OperatorView {
	var wakes lang.Contexts
	for i := range p.runsIn {
		if p.runsIn[i].next(op.index) == op.index {
			wakes |= 1 << i
		}
	}
	named := op.named()
	view := OperatorView{
		Window:   p.contextNames(wakes),
		Branches: mapped(named, explainBranch),
		Select:   selectionNames[op.Select],
		Consume:  op.Consume,
		Rules:    mapped(op.rules, func(r *rule) RuleView { return p.explainRule(r, named) }),
	}
	if op.Within > 0 {
		view.WithinS = new(op.Within.Seconds())
	}
	view.Indexes = mapped(op.pattern.indexes, func(x *index) IndexView {
		return IndexView{stepText(x.of.Steps[x.step]), mapped(x.by, x.of.Format)}
	})
	return view
}

// named is the operator's alternatives, with a name for each event that only a
// later one of its rules names.
func (op *operator) named() (named []*lang.Alternative) {
	for i, a := range op.Alternatives {
		a.Steps = slices.Clone(a.Steps)
		for step := range a.Steps {
			for _, r := range op.rules {
				name := r.Alternatives[i].Steps[step].Name
				if name == "" || a.Steps[step].Name != "" {
					continue
				}
				for slices.ContainsFunc(a.Steps, func(s lang.Step) bool { return strings.EqualFold(s.Name, name) }) {
					name += "_"
				}
				a.Steps[step].Name = name
			}
		}
		named = append(named, &a)
	}
	return named
}

func explainBranch(a *lang.Alternative) BranchView {
	view := BranchView{
		Pattern:    patternText(a.Steps, 0),
		Waits:      waits(*a),
		GroupBy:    mapped(a.GroupBy, a.Format),
		Aggregates: []string{},
	}
	joins := slices.Clone(a.Where)
	for step, s := range a.Steps {
		conditions := Conditions(a, step)
		view.Filters = append(view.Filters, FilterView{stepText(s), ConditionTexts(a, conditions)})
		joins = slices.DeleteFunc(joins, func(x *lang.Expr) bool { return slices.Contains(conditions, x) })
	}
	view.Join = ConditionTexts(a, joins)
	for i := range a.Aggregates {
		view.Aggregates = append(view.Aggregates, a.Format(&lang.Expr{Op: lang.Aggregated, Index: i}))
	}
	return view
}

// ConditionTexts writes conditions so that AND can join them.
func ConditionTexts(a *lang.Alternative, conditions []*lang.Expr) []string {
	return mapped(conditions, func(x *lang.Expr) string {
		text := a.Format(x)
		if x.Op == lang.Or && len(conditions) > 1 && strings.Contains(text, " OR ") {
			return "(" + text + ")"
		}
		return text
	})
}

func (p *Plan) explainRule(r *rule, named []*lang.Alternative) RuleView {
	view := RuleView{
		Name:   r.Name(),
		Line:   r.Line,
		Action: actionNames[r.Action],
		Window: p.contextNames(r.in),
		Having: []string{},
	}
	for i, a := range r.Alternatives {
		if a.Having != nil {
			view.Having = append(view.Having, named[i].Format(a.Having))
		}
		if r.Action == lang.Derive {
			view.Result = append(view.Result, projectionText(r.Derives, named[i], a.Outputs))
		} else {
			view.Result = append(view.Result, p.contextNames(r.Target)...)
		}
	}
	return view
}

func (p *Plan) contextNames(set lang.Contexts) []string {
	if set == always {
		return []string{}
	}
	return p.Program.ContextNames(set)
}

func projectionText(t *event.Type, a *lang.Alternative, outputs []*lang.Expr) string {
	var texts []string
	for i, x := range outputs {
		text, name := a.Format(x), t.Fields[i].Name
		if x.Op != lang.FieldOf || !strings.HasSuffix(text, "."+name) {
			text += " AS " + name
		}
		if i != t.Place {
			texts = append(texts, text)
		}
	}
	return t.Name + "(" + strings.Join(texts, ", ") + ")"
}

func stepText(s lang.Step) string { return strings.TrimSpace(s.Type.Name + " " + s.Name) }

// patternText finds the SEQs and ANDs again, from the order that they put on some
// steps. The first of those has the given index in its alternative.
func patternText(steps []lang.Step, first int) string {
	if len(steps) == 1 {
		if steps[0].Not {
			return "NOT " + stepText(steps[0])
		}
		return stepText(steps[0])
	}
	for _, form := range []string{"SEQ", "AND"} {
		var parts []string
		start := 0
		for cut := 1; cut <= len(steps); cut++ {
			// A SEQ can be cut where every later step follows all the earlier ones, and an AND where none does.
			before := lang.Steps(1<<cut-1) << first
			forbidsCut := func(s lang.Step) bool {
				if form == "SEQ" {
					return s.After&before != before
				}
				return s.After&before != 0
			}
			whole := cut-start == len(steps)
			if !whole && !slices.ContainsFunc(steps[cut:], forbidsCut) {
				parts = append(parts, patternText(steps[start:cut], first+start))
				start = cut
			}
		}
		if parts != nil {
			return form + "(" + strings.Join(parts, ", ") + ")"
		}
	}
	panic("rules: the order of a pattern's steps is not made of SEQ and AND")
}

// mapped is never nil, so that JSON has a list.
func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
