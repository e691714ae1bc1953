// Package setting lets an error say which setting is at fault, so that whoever read the settings can point at the
// line or variable that gave it. It imports nothing of the project.
package setting

import (
	"errors"
	"fmt"
)

// A mistake reads as the error within it.
type mistake struct {
	error
	name string
}

func (m *mistake) Unwrap() error { return m.error }

// Blame marks err as the fault of a setting, named as a file names it: a flag has no dashes before it.
// The text stays the same, and nil stays nil.
func Blame(name string, err error) error {
	if err == nil {
		return nil
	}
	return &mistake{err, name}
}

// Errorf is fmt.Errorf, with the Blame on a setting.
func Errorf(name, format string, args ...any) error { return Blame(name, fmt.Errorf(format, args...)) }

// Blamed names the setting that err is the fault of, or is empty. Of several, it is the last that was blamed.
func Blamed(err error) string {
	if m, ok := errors.AsType[*mistake](err); ok {
		return m.name
	}
	return ""
}
