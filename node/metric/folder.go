package metric

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/treeline-net/treeline/node/metric/field"
)

// A folder holds a node's key files, and reads each again only once it has changed.
type folder struct {
	path  string
	files map[fileUse]*keyFile
}

type fileUse struct {
	name   string
	wanted field.Lookups
}

type keyFile struct {
	info  os.FileInfo
	table *table
	err   error
}

// keyFiles lists the names in a key_file. With one lookup there is one, whose name may have a comma.
func keyFiles(text string, lookups field.Lookups) []string {
	switch {
	case text == "":
		return nil
	case bits.OnesCount8(uint8(lookups)) == 1:
		return []string{text}
	}
	return regexp.MustCompile(` *, *`).Split(text, -1)
}

// fileUses tells a file of groups from an MMDB file by its name, where both are read.
func fileUses(text string, lookups field.Lookups) (uses []fileUse) {
	for _, name := range keyFiles(text, lookups) {
		wanted := lookups &^ field.Group
		if wanted == 0 || wanted != lookups && !strings.EqualFold(filepath.Ext(name), ".mmdb") {
			wanted = field.Group
		}
		uses = append(uses, fileUse{name, wanted})
	}
	return uses
}

func (m *Metric) fileUses() []fileUse { return fileUses(m.Written.GetKeyFile(), m.lookups) }

// checkFileNames makes sure that they lead nowhere outside the folder.
func checkFileNames(uses []fileUse) error {
	for _, use := range uses {
		if !filepath.IsLocal(use.name) || strings.ContainsAny(use.name, `/\`) {
			return mistake("key_file", "give only the file's name, and put the file in each node's --key-files folder")
		}
	}
	return nil
}

// ReadKeyFiles reads those that a key_file names in a folder, for the use of one goroutine.
func ReadKeyFiles(path, names string, wanted field.Lookups) (files field.Files, digest string, err error) {
	uses := fileUses(names, wanted)
	if err := checkFileNames(uses); err != nil {
		return files, "", err
	}
	return (&folder{path, map[fileUse]*keyFile{}}).readAll(uses)
}

func (f *folder) readAll(uses []fileUse) (files field.Files, digest string, err error) {
	for _, use := range uses {
		t, err := f.read(use)
		if err != nil {
			return files, "", blame("key_file", err)
		}
		digest, files = joined(digest, t.digest), files.Or(t.gives)
	}
	return files, digest, nil
}

// connect gives a metric its key files, and returns their digest. It must be the spec's, if that names one.
func (f *folder) connect(m *Metric) (digest string, err error) {
	files, digest, err := f.readAll(m.fileUses())
	if err != nil {
		return "", err
	}
	if named := m.Written.GetKeyDigest(); named != "" && named != digest {
		return "", mistake("key_file", "this node's %s is not the one that the spec's key_digest names; "+
			"copy that one there, or apply the spec with no key_digest", filepath.Join(f.path, m.Written.GetKeyFile()))
	}
	if err := m.use(files); err != nil {
		return "", err
	}
	return digest, m.checkLength(m.Written)
}

func (f *folder) read(use fileUse) (*table, error) {
	if f.path == "" {
		return nil, errors.New("this node has no folder of key files; start it with --key-files")
	}
	name := filepath.Join(f.path, use.name)
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("this node has no key file %s; %s", name, f.remedy())
	} else if err != nil {
		return nil, err
	}
	file := f.files[use]
	if file == nil || !sameVersion(file.info, info) {
		file = &keyFile{info: info}
		file.table, file.err = readTable(name, info, use.wanted)
		f.files[use] = file
	}
	return file.table, file.err
}

// remedy tells of a folder that is not there yet, since cp would make a file of its name.
func (f *folder) remedy() string {
	switch info, err := os.Stat(f.path); {
	case err != nil:
		return "make its folder, and copy it there"
	case !info.IsDir():
		return f.path + " is a file, and must be a folder"
	}
	return "copy it there"
}

func sameVersion(a, b os.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

// keepOnly frees the files that none of the metrics names.
func (f *folder) keepOnly(metrics []*Metric) {
	used := map[fileUse]bool{}
	for _, m := range metrics {
		for _, use := range m.fileUses() {
			used[use] = true
		}
	}
	maps.DeleteFunc(f.files, func(use fileUse, _ *keyFile) bool { return !used[use] })
}
