package cli

import (
	"context"
	"errors"
)

// Interruptibly gives up on a job that takes no context, such as the reading of a pipe,
// once a signal has come. The job is left running, so the command must then end.
func Interruptibly[T any](ctx context.Context, job func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = job()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errors.New("interrupted while reading a file")
	}
}

// UnlessInterrupted is the result of a command that runs until it is stopped.
func UnlessInterrupted(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
