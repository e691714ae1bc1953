// Package field is the vocabulary of metrics, questions and alerts: one table of the fields of
// a [flowkey.Path], and the predicates and keys that are made of them.
//
// Every field is both a part of a [Key] and something that a [Predicate] compares, and each key
// that it prints is a constant that it can be compared with. Fields read no file: whoever compiles
// them hands in the [Files] that give groups, AS numbers and countries.
package field

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

type path = flowkey.Path

// A Field is one row of the table.
type Field struct {
	Name    string
	Columns flowkey.Columns // that it reads
	Lookup  Lookups         // what it asks of a key file, if anything
	Reveals Reveals

	optional flowkey.Columns // those of Columns without which it still has a value
	domain   domain
}

// Reveals says what a field tells of the addresses of traffic, which is what a mask is about.
type Reveals uint8

// What a field can reveal.
const (
	Nothing Reveals = iota
	Derived         // something that follows from an address, such as its group or its AS
	Address         // the address, or some of its bits
)

// A domain is a type of field: how its values are made keys, read from text and compared.
type domain interface {
	// key gives the field's kind of key, and the function that appends a path's.
	key(mask *Mask) (aggregate.KeyKind, func([]byte, *path) []byte)
	// parseKey gives the key that a person means by some text, and an example of such text.
	parseKey(typed string, mask *Mask) (key, example string, ok bool)
	// longest is the most bytes in a key, and in its text.
	longest() (key, text int)
	// compare makes a check of paths that know the field.
	compare(c comparison) (check, error)
}

func (f *Field) knownIn(p *path) bool { return p.Knows(f.Columns &^ f.optional) }

// Lookups is a set of the things that a key file can tell of an address.
type Lookups uint8

// The lookups.
const (
	Group Lookups = 1 << iota
	AS
	ASName
	Country
)

// Unlisted is the key of the addresses that a key file does not know.
const Unlisted = "(unlisted)"

// Limits on the bytes in a name.
const (
	MaxGroup = 128
	MaxName  = 60 // of an interface or an AS
)

// Files are the lookups that key files give. Those that no file gives are nil.
// What is compiled with them is as safe for concurrent use as they are.
type Files struct {
	Group, Country func(netip.Addr) string // or Unlisted
	AS             func(netip.Addr) (number uint32, listed bool)
	ASName         func(number uint32) string // such as "AS64500 Example", or just the number's key
	LongestGroup   int                        // in bytes
	GroupNames     []string

	FinestGroups [2]netip.Prefix // the longest of each IP version that has a group, if any
	// Splits reports whether a database tells the addresses of a prefix apart. It may be nil.
	Splits func(netip.Prefix) bool
}

// Or adds the lookups of other files, where f has none.
func (f Files) Or(other Files) Files {
	if f.Group == nil {
		f.Group, f.LongestGroup, f.FinestGroups = other.Group, other.LongestGroup, other.FinestGroups
		f.GroupNames = other.GroupNames
	}
	if first := f.Splits; first == nil {
		f.Splits = other.Splits
	} else if other.Splits != nil {
		f.Splits = func(prefix netip.Prefix) bool { return first(prefix) || other.Splits(prefix) }
	}
	if f.Country == nil {
		f.Country = other.Country
	}
	if f.AS == nil {
		f.AS, f.ASName = other.AS, other.ASName
	}
	return f
}

// Blank are files that list nothing, with which text can be checked before its files are read.
var Blank = Files{
	Group:   func(netip.Addr) string { return Unlisted },
	Country: func(netip.Addr) string { return Unlisted },
	AS:      func(netip.Addr) (uint32, bool) { return 0, false },
	ASName:  ASKey,
}

// A NoFileError says that a field needs a key file that was not given.
type NoFileError struct {
	Field   string
	Example string // of the name of such a file
}

func (e *NoFileError) Error() string { return e.Field + " needs a file" }

// Names lists the fields.
func Names() (names []string) {
	for _, f := range Table(Files{}) {
		names = append(names, f.Name)
	}
	return names
}

// A vocabulary is the table, for some files.
type vocabulary struct {
	fields []Field
	files  Files
}

func newVocabulary(files Files) vocabulary { return vocabulary{Table(files), files} }

// find calls the field what, such as a key, if there is none of that name.
func (v vocabulary) find(what, name string) (*Field, error) {
	i := slices.IndexFunc(v.fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		name = fmt.Sprintf("%.40s", name)
		return nil, fmt.Errorf("unknown %s %q; %s", what, name, spelling.Suggest(name, Names()))
	}
	switch f := &v.fields[i]; {
	case f.Lookup&Group != 0 && v.files.Group == nil:
		return nil, &NoFileError{name, "customers.csv"}
	case f.Lookup&ASName != 0 && (v.files.ASName == nil || v.files.AS == nil):
		return nil, &NoFileError{name, "as.mmdb"}
	case f.Lookup&Country != 0 && v.files.Country == nil:
		return nil, &NoFileError{name, "country.mmdb"}
	default:
		return f, nil
	}
}

// Uses is the fields that a predicate or a key reads, each once.
type Uses []*Field

// Columns has all that the fields read.
func (u Uses) Columns() (columns flowkey.Columns) {
	for _, f := range u {
		columns |= f.Columns
	}
	return columns
}

// Lookups has all that the fields ask of key files.
func (u Uses) Lookups() (lookups Lookups) {
	for _, f := range u {
		lookups |= f.Lookup
	}
	return lookups
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
