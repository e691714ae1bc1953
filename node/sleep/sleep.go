// Package sleep waits for a time, or for the end of a context.
package sleep

import (
	"context"
	"time"
)

// For reports whether ctx has lasted through the wait.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
