package history

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"
)

// every yields at once, and then after each interval until ctx is done.
func every(ctx context.Context, interval time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		ticks := time.Tick(interval)
		for ctx.Err() == nil && yield(time.Now()) {
			select {
			case <-ctx.Done():
			case <-ticks:
			}
		}
	}
}

// batches cuts items into batches, each of which ends once it has reached a size.
func batches[T any](items []T, enough int, size func(T) int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			n, total := 0, 0
			for n < len(items) && total < enough {
				total += size(items[n])
				n++
			}
			if !yield(items[:n:n]) {
				return
			}
			items = items[n:]
		}
	}
}

func sizeOf[M proto.Message](m M) int { return proto.Size(m) }
