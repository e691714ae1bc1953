package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/store"
)

// UseDefaultData gives the site a data folder among the user's state. History holds
// addresses, so it does not belong among config files, which people sync and publish.
func (c *Config) UseDefaultData() error {
	if base, err := os.UserConfigDir(); err == nil {
		c.formerData = siteFolder(base, c.Site)
	}
	base, err := userStateDir()
	switch {
	case err == nil:
		c.Data = siteFolder(base, c.Site)
	case hasStore(c.formerData):
		c.Data = c.formerData
	default:
		return fmt.Errorf("no place for the node's data: %w; name a folder with --data", err)
	}
	return nil
}

func siteFolder(base string, site dht.Site) string {
	return filepath.Join(base, "treeline", "sites", filepath.FromSlash(string(site)))
}

func userStateDir() (string, error) {
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // LocalAppData, which does not roam
	case "darwin":
		return os.UserConfigDir() // Application Support
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return state, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

func hasStore(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, store.FileName))
	return folder != "" && err == nil
}

// moveFormerData brings along what an earlier release kept in its default folder. If that
// cannot be done in one step, as between two disks, the node goes on using it where it is.
func (c *Config) moveFormerData() {
	former, err := os.Lstat(c.formerData)
	if err != nil || c.formerData == c.Data || hasStore(c.Data) {
		return
	}
	err = errors.New("it is a link")
	if former.Mode()&fs.ModeSymlink == 0 {
		err = moveFolder(c.formerData, c.Data)
	}
	if err != nil {
		c.Log.Warn("the node's data stays in the config folder; stop the node and move it, or name it with --data",
			"from", c.formerData, "to", c.Data, "cause", err)
		c.Data = c.formerData
		return
	}
	c.Log.Info("moved the node's data out of the config folder", "from", c.formerData, "to", c.Data)
}

func moveFolder(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	_ = os.Remove(to) // only an empty one goes, and any other fails the rename
	return os.Rename(from, to)
}
