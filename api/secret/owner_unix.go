//go:build unix

package secret

import (
	"io/fs"
	"os"
	"syscall"
)

func keepOwner(file *os.File, old fs.FileInfo) error {
	if old == nil {
		return nil
	}
	return file.Chown(int(old.Sys().(*syscall.Stat_t).Uid), -1)
}

// exposed reports whether anyone but its owner can reach a file.
func exposed(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 }
