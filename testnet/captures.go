package testnet

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/treeline-net/treeline/dht"
)

// captureName splits a capture's path into its site and its ending.
var captureName = regexp.MustCompile(`(?i)^(.*)\.pcap(ng)?(\.[a-z0-9]{2,4})?$`)

// A Capture is the file that one site of a replay reads.
type Capture struct {
	Site dht.Site
	Path string
}

// FindCaptures lists the captures under a folder. Each is the site that its path
// names: jp/chubu/nagaoka.pcap is jp/chubu/nagaoka. Other files, and hidden ones,
// are passed over.
func FindCaptures(folder string) ([]Capture, error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is no folder; name one that holds a capture for each site", folder)
	}
	var captures []Capture
	paths := map[dht.Site]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(folder, name)
		hidden, match := name != "." && strings.HasPrefix(filepath.Base(name), "."), captureName.FindStringSubmatch(name)
		switch {
		case err != nil:
			return fmt.Errorf("cannot read %s: %w", folder, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || match == nil:
			return nil
		}
		site, err := dht.ParseSite(match[1])
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if other, taken := paths[site]; taken {
			return fmt.Errorf("%s and %s are both site %s; move or rename one", other, path, site)
		}
		paths[site] = path
		captures = append(captures, Capture{site, path})
		return nil
	})
	if err == nil && len(captures) == 0 {
		example := filepath.Join(folder, "jp", "tokyo.pcap")
		err = fmt.Errorf("%s holds no .pcap or .pcapng file; put one there for each site, like %s", folder, example)
	}
	return captures, err
}
