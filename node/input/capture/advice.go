package capture

import (
	"errors"
	"strings"
)

// An advised error ends in what a person can do about it.
type advised struct {
	cause  error
	advice string
}

func advise(cause error, advice string) error { return &advised{cause, "; " + advice} }

func (a *advised) Error() string { return a.cause.Error() + a.advice }
func (a *advised) Unwrap() error { return a.cause }

// WithoutAdvice words an error of reading, for a caller that has advice of its own to give.
func WithoutAdvice(err error) string {
	if a, ok := errors.AsType[*advised](err); ok {
		return strings.TrimSuffix(err.Error(), a.advice)
	}
	return err.Error()
}
