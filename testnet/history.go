package testnet

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

// HistoryMB is the most history that a live site keeps.
const HistoryMB = 10

// KeepMB is the most that a live site's flows take, where it keeps them.
const KeepMB = 50

// newHistory makes a file with no name, so that nothing is left however the testnet
// ends. The parent holds it through all the runs of a site's node.
func newHistory() (*os.File, error) {
	if runtime.GOOS == "windows" {
		return nil, nil // its processes inherit no files
	}
	file, err := os.CreateTemp("", "treeline-history-")
	if err != nil {
		return nil, fmt.Errorf("no place for the sites' history: %w; set TMPDIR to a folder that can be written", err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// inheritedHistory is that file in the node's process: the first after the standard three.
func inheritedHistory() *os.File { return os.NewFile(3, "the testnet's history") }
