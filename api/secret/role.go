package secret

// Roles is a set of the rights that a token can have, beside that of reading.
type Roles uint8

// The roles. Their bits are in tokens, so they may not change.
const (
	// Ask is the right to question kept flows, which are a log of what subscribers did.
	Ask Roles = 1 << iota

	afterRoles
)

// Has reports whether r holds all the wanted roles.
func (r Roles) Has(wanted Roles) bool { return r&wanted == wanted }

// Names lists what a token with these roles may do.
func (r Roles) Names() []string {
	names := []string{"read"}
	if r.Has(Ask) {
		names = append(names, "ask")
	}
	return names
}
