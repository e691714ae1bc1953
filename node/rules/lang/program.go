// Package lang reads files of rules. Parse gives a Program in which every name is
// resolved and every expression typed, or says where each mistake is and how to
// mend it. docs/reference/rule-language.md says what a Program means.
//
// The package owns the language's grammar, its checks and their messages. A file goes
// through lex, the parser and the checker, in that order. It evaluates nothing and does no I/O.
package lang

import (
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Limits on a file of rules.
const (
	MaxSource       = 60 << 10 // bytes; it has to fit one entry of the ledger
	MaxTypes        = 256
	MaxFields       = 32
	MaxContexts     = 64
	MaxRules        = 256
	MaxSteps        = 8       // events, NOT included, in one alternative of a pattern
	MaxAlternatives = 16      // that the ORs of one pattern make
	MaxAggregates   = 32      // of one rule; a window keeps a total of each for every event
	MaxNesting      = 64      // of a pattern or an expression
	MaxName         = 64      // bytes
	MaxTerms        = 1 << 17 // of all expressions, with alternatives and lists multiplied out
	MaxWithin       = 24 * 60 * 60 * event.Second
)

// A Program is a checked file of rules. It is never changed.
type Program struct {
	Types       []*event.Type // by ID, the built-in ones first
	Contexts    []string      // the default is first; none without CONTEXTS
	PartitionBy string
	// Rules has those that derive events first, each after every rule that derives
	// what it reads, and then those that change contexts. Where that leaves a
	// choice, the earliest in the file comes first.
	Rules []*Rule
}

// Contexts is a set of a program's contexts: a bit for each, by its index.
type Contexts uint64

// Default is the context that holds when no other does.
const Default Contexts = 1

// An Action is what a rule does with a match.
type Action uint8

// The actions.
const (
	Derive Action = iota
	Initiate
	Terminate
	Switch
)

// A Selection picks among the matches that one event completes.
type Selection uint8

// The selection policies.
const (
	Each Selection = iota
	First
	Last
)

// A Scope says whose events a rule sees. The zero Scope is each site by itself.
type Scope struct {
	Across bool
	// Zone is the one that the rule spans. If it is empty, the rule runs in every
	// zone, on the sites directly in it.
	Zone dht.Vertex
}

// A Rule is one DERIVE, INITIATE, TERMINATE or SWITCH statement.
type Rule struct {
	Index  int // in Program.Rules
	Line   int
	Action Action
	// Derives is set for Derive, and Target, a single context, for the others.
	Derives *event.Type
	Target  Contexts
	target  string // its name

	In     Contexts // in any of which it runs; 0 is always
	Scope  Scope
	Within event.Time // 0 only for a lone event with no aggregate
	Select Selection
	// Consume keeps the events of a match from later matches of this rule.
	Consume bool
	// Aggregated says that it has a count, a sum or a mean. Each alternative then has
	// one step, and the same number and kinds of GroupBy and of Aggregates.
	Aggregated bool

	Alternatives []Alternative // from left to right
}

// An Alternative is one way through the ORs of a pattern, with the rule's
// expressions resolved against its steps.
type Alternative struct {
	Steps []Step // from left to right; at least one is not a Not
	// Where has the parts of WHERE that AND joins, but for those that name an event
	// of another alternative. None names more than one step that is a Not.
	Where []*Expr

	GroupBy    []*Expr
	Aggregates []Aggregate
	Having     *Expr // nil if there is none

	// Outputs has one for each field of the derived type. That of its Place is a
	// null Literal, as the engine fills it in.
	Outputs []*Expr
}

// Steps is a set of an alternative's steps: a bit for each, by its index.
type Steps uint8

// A Step is one event of a pattern.
type Step struct {
	Name string // may be empty
	Type *event.Type
	Not  bool
	// After has every step that some SEQ puts before this one, Nots too.
	After Steps
}

// A Function is a kind of aggregate.
type Function uint8

// The functions. A Count is an int, a Mean a float, and a Sum of its argument's kind.
const (
	Count Function = iota
	Sum
	Mean
)

// An Aggregate is a function of the values that Of takes in a window, absent ones
// left out. To count events, Of is a Literal.
type Aggregate struct {
	Function Function
	Of       *Expr
}
