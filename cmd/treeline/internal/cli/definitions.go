package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

// ReadDefinitions reads the files that an apply command names. - is standard input.
func ReadDefinitions[T any](
	cmd *cobra.Command, files []string, read func(string, io.Reader) ([]T, error),
) (all []T, err error) {
	if len(files) == 0 {
		return nil, fmt.Errorf("name a YAML file, or - for standard input; \"%s --help\" shows one", cmd.CommandPath())
	}
	readFile := func(name string) ([]T, error) {
		if name == "-" {
			return read(InputName(name), cmd.InOrStdin())
		}
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return read(name, file)
	}
	for _, name := range files {
		some, err := Interruptibly(cmd.Context(), func() ([]T, error) { return readFile(name) })
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
