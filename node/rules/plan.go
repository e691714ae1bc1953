package rules

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// always is the contexts of a rule that names none.
const always = ^lang.Contexts(0)

// Options choose among plans that derive the same events. The zero value is the
// fastest; the others are there to be measured against.
type Options struct {
	// NoPushDown evaluates every rule always, and drops what falls outside its contexts.
	NoPushDown bool
	// NoSharing gives every rule an operator of its own.
	NoSharing bool
	Limits    Limits // each that is 0 is as in DefaultLimits
}

// A Plan is some of a program's rules, compiled. It is never changed, so any
// number of engines can run it.
type Plan struct {
	Program   *lang.Program
	limits    Limits
	rules     []*rule // all the program's
	operators []*operator

	windows []lang.Contexts          // the sets of contexts that rules name
	readers []bitset                 // by type, the operators that read it
	runsIn  [lang.MaxContexts]bitset // by context, the operators that it wakes
	longest event.Time               // of the WITHINs
}

// A rule is the part of a plan that one statement has to itself.
type rule struct {
	*lang.Rule
	operator *operator // nil if the rule is not in this plan
	in       lang.Contexts
	window   int

	// By alternative.
	having  []condition
	outputs [][]value
	cost    int // of one match, as a Brake counts

	affects bitset // itself, and the rules that build on it or whose contexts it changes
	// A missed event can show this much later in what the rule reads, and in what it derives.
	lag, memory event.Time
}

// An operator is the filter, and the pattern or aggregate, of one or more rules.
type operator struct {
	*lang.Rule // the first of them
	index      int
	rules      []*rule
	cost       int // of one event or comparison, as a Brake counts

	pattern   pattern
	groupings []grouping // by alternative, if it is Aggregated
}

// Compile plans those of a program's rules that pick accepts. They must all be of one scope.
func Compile(program *lang.Program, pick func(*lang.Rule) bool, options Options) *Plan {
	p := &Plan{Program: program, limits: options.Limits.orDefault(), readers: make([]bitset, len(program.Types))}
	shared := map[string]*operator{}
	for _, source := range program.Rules {
		r := p.addRule(source)
		if !pick(source) {
			continue
		}
		work := signature(source)
		if shared[work] == nil || options.NoSharing {
			shared[work] = p.addOperator(source)
		}
		p.subscribe(r, shared[work])
		wakes := r.in
		if options.NoPushDown {
			wakes = always
		}
		for ; wakes != 0; wakes &= wakes - 1 {
			p.runsIn[bits.TrailingZeros64(uint64(wakes))].add(r.operator.index)
		}
	}
	p.traceEffects()
	return p
}

// traceEffects finds what each rule affects, by what it derives or by a change of context.
func (p *Plan) traceEffects() {
	for _, via := range p.rules {
		for _, r := range p.rules {
			if via.Action != lang.Derive && r.Scope == via.Scope && r.In&via.mayChange() != 0 {
				via.affects.add(r.Index)
			}
		}
	}
	for _, via := range p.rules {
		for _, r := range p.rules {
			if r.affects.next(via.Index) == via.Index {
				r.affects.include(&via.affects)
			}
		}
	}
}

// mayChange is the contexts that a rule can begin or end.
func (r *rule) mayChange() lang.Contexts {
	if r.Action == lang.Switch {
		return r.Target | lang.Default | r.in
	}
	return r.Target | lang.Default
}

func (p *Plan) addRule(source *lang.Rule) *rule {
	r := &rule{Rule: source, in: cmp.Or(source.In, always)}
	r.affects.add(r.Index)
	for _, earlier := range p.rules {
		if Reads(source, earlier.Derives) {
			r.lag = max(r.lag, earlier.memory)
			earlier.affects.add(r.Index)
		}
	}
	r.memory = r.lag + r.Within
	if slices.ContainsFunc(source.Alternatives, waits) {
		r.memory += r.Within
	}
	p.rules = append(p.rules, r)
	return r
}

func (p *Plan) addOperator(source *lang.Rule) *operator {
	op := &operator{Rule: source, index: len(p.operators)}
	if source.Aggregated {
		op.groupings = compileGroupings(source)
	} else {
		op.pattern = compilePattern(source)
	}
	for _, t := range p.Program.Types {
		if Reads(source, t) {
			p.readers[t.ID].add(op.index)
		}
	}
	p.operators = append(p.operators, op)
	p.longest = max(p.longest, source.Within)
	return op
}

func (p *Plan) subscribe(r *rule, op *operator) {
	r.operator = op
	op.rules = append(op.rules, r)
	op.cost, r.cost = costsOf(r.Rule)
	r.window = slices.Index(p.windows, r.in)
	if r.window < 0 {
		r.window = len(p.windows)
		p.windows = append(p.windows, r.in)
	}
	for _, a := range r.Alternatives {
		having := compileAll(nil)
		if a.Having != nil {
			having = compileCondition(a.Having)
		}
		r.having = append(r.having, having)
		r.outputs = append(r.outputs, compileEach(a.Outputs))
	}
}

func (p *Plan) awakeIn(holds lang.Contexts) (awake bitset) {
	for ; holds != 0; holds &= holds - 1 {
		awake.include(&p.runsIn[bits.TrailingZeros64(uint64(holds))])
	}
	return awake
}

// Reads reports whether a rule's pattern has an event of the type.
func Reads(r *lang.Rule, t *event.Type) bool {
	return slices.ContainsFunc(r.Alternatives, func(a lang.Alternative) bool {
		return slices.ContainsFunc(a.Steps, func(s lang.Step) bool { return s.Type == t })
	})
}
