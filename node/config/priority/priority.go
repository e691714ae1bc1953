// Package priority names the classes of queries, for flags, specs and requests alike. It
// owns no state. Package admission shares a node's workers among the classes.
package priority

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// A Class is the urgency of a query. The lesser class is the more urgent.
type Class int

// The classes, and their number.
const (
	Critical Class = iota
	Interactive
	Bulk
	Classes
)

var classNames = [Classes]string{"critical", "interactive", "bulk"}

func (c Class) String() string { return classNames[c] }

// ParseClass reads a class's name, in any letter case.
func ParseClass(name string) (Class, error) {
	if i := slices.Index(classNames[:], spelling.Tidy(name)); i >= 0 {
		return Class(i), nil
	}
	return 0, fmt.Errorf("unknown class %.32q; the classes are %s", name, strings.Join(classNames[:], ", "))
}
