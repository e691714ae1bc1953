//go:build !unix

package secret

import (
	"io/fs"
	"os"
)

// Files here have no owner or mode to go by.

func keepOwner(*os.File, fs.FileInfo) error { return nil }
func exposed(fs.FileInfo) bool              { return false }
