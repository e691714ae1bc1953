//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestASignalEndsTheReadingOfAYAMLFile(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"sim", "metric apply --check", "alert apply", "config check"} {
		path := filepath.Join(t.TempDir(), "endless.yaml")
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		c := startCommand(t, "treeline", append(strings.Fields(command), path)...)
		writer, err := os.OpenFile(path, os.O_WRONLY, 0) // it returns once the command is reading
		if err != nil {
			t.Fatal(err)
		}
		_ = c.Process.Signal(syscall.SIGTERM)
		if _, err := c.finish(); err == nil || !strings.Contains(c.stderr.String(), "interrupted") {
			t.Errorf("%s: %v: %s", command, err, &c.stderr)
		}
		writer.Close()
	}
}
