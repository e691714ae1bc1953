// Package clocktest runs tests in virtual time.
package clocktest

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Run is synctest.Test on one processor, so it is not for parallel tests.
//
// Go 1.26 fires all of a bubble's timers in one context of the race detector, which
// crashes if two processors enter it at once: https://go.dev/issue/78156.
func Run(t *testing.T, test func(*testing.T)) {
	t.Helper()
	before := runtime.GOMAXPROCS(1)
	defer runtime.GOMAXPROCS(before)
	synctest.Test(t, test) //nolint:forbidigo // the one place
}
