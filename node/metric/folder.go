package metric

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
)

// A folder holds a node's key files, and reads each again only once it has changed.
type folder struct {
	path  string
	files map[fileUse]*keyFile
}

type fileUse struct{ name, lookup string }

type keyFile struct {
	info  os.FileInfo
	table *table
	err   error
}

func (m *Metric) fileUse() fileUse { return fileUse{m.Written.GetKeyFile(), m.lookup} }

// tableFor gives the metric's key file, if it has the digest that the spec names, or that names none.
func (f *folder) tableFor(m *Metric) (*table, error) {
	use, digest := m.fileUse(), m.Written.GetKeyDigest()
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
		file.table, file.err = readTable(name, info, use.lookup)
		f.files[use] = file
	}
	if file.err == nil && digest != "" && digest != file.table.digest {
		return nil, fmt.Errorf("this node's %s is not the one that the spec's key_digest names; "+
			"copy that one there, or apply the spec with no key_digest", name)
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
		used[m.fileUse()] = true
	}
	maps.DeleteFunc(f.files, func(use fileUse, _ *keyFile) bool { return !used[use] })
}
