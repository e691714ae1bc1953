package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/node/input/capture"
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

// InputName is what messages call a file.
func InputName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

// OpenInput opens a file, or standard input for -. An interrupt ends a read that waits.
func OpenInput(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	file := io.NopCloser(cmd.InOrStdin())
	if name != "-" {
		var err error
		file, err = os.Open(name)
		if err != nil {
			return nil, err
		}
	}
	input, output := io.Pipe()
	go func() {
		defer file.Close()
		defer context.AfterFunc(cmd.Context(), func() { output.CloseWithError(capture.ErrInterrupted) })()
		_, err := io.Copy(output, file)
		output.CloseWithError(err)
	}()
	return input, nil
}
