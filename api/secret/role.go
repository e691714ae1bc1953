package secret

import (
	"fmt"
	"slices"
	"strings"
)

// Roles is a set of rights.
type Roles uint8

// The roles. Certificates hold their names.
const (
	// Read is the right to answers, history, incidents and settings.
	Read Roles = 1 << iota
	// Ask is the right to question kept flows, which are a log of what subscribers did.
	Ask
	// Record is the right to feed points and events to a site.
	Record
	// Administer is the right to change settings and the roster, and to revoke.
	Administer
	// Rotate is the right to say which secrets the cluster trusts. It is not for people's tokens.
	Rotate

	// All is what the secret's holder has.
	All = Read | Ask | Record | Administer | Rotate
)

var roleNames = []string{"read", "ask", "record", "administer", "rotate"}

// ParseRoles reads a list like "read, ask".
func ParseRoles(text string) (Roles, error) {
	var roles Roles
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(text), ",", " ")) {
		i := slices.Index(roleNames, name)
		if i < 0 {
			return 0, fmt.Errorf("unknown role %.20q; the roles are %s", name, strings.Join((All&^Rotate).Names(), ", "))
		}
		roles |= 1 << i
	}
	return roles, nil
}

// Has reports whether r holds all the wanted roles.
func (r Roles) Has(wanted Roles) bool { return r&wanted == wanted }

// Names lists the roles.
func (r Roles) Names() []string {
	names := []string{}
	for i, name := range roleNames {
		if r.Has(1 << i) {
			names = append(names, name)
		}
	}
	return names
}

func (r Roles) String() string { return strings.Join(r.Names(), ",") }
