package node

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/query/admission"
)

// DefaultHistoryMB is the size of a node's history unless it is given another.
const DefaultHistoryMB = 500

// checked is what a config gives without any port or store.
type checked struct {
	addresses addresses
	owns      *field.Predicate
	guard     *secure.Guard
	gate      *admission.Gate
	page      string
}

// check is told whether the input is flow exports.
func (c *Config) check(exports bool) (parts checked, err error) {
	parts.addresses, err = c.addresses()
	err = cmp.Or(err, CheckWindow(c.Window), checkKeepFor(c.KeepFor))
	err = cmp.Or(err, checkFolder("data", c.Data), checkFolder("key-files", c.KeyFiles))
	if err != nil {
		return parts, err
	}
	parts.page, err = checkPageURL(c.PageURL)
	if err != nil {
		return parts, err
	}
	parts.owns, err = c.compileOwns(exports)
	if err != nil {
		return parts, err
	}
	own, err := identity.Read(c.identity())
	if err != nil {
		return parts, err
	}
	parts.guard, err = secure.Open(secure.Config{Identity: own, CertFile: c.CertFile, KeyFile: c.KeyFile, Log: c.Log})
	if err != nil {
		return parts, err
	}
	parts.gate, err = admission.NewGate(cmp.Or(c.Admission, admission.DefaultConfig()))
	return parts, err
}

func (c *Config) identity() identity.Config {
	return identity.Config{
		Site: c.Site, SecretFile: c.SecretFile, InvitationFile: c.InvitationFile, Data: c.Data, Log: c.Log,
	}
}

// bind opens the ports of gRPC and HTTP.
func (n *Node) bind(at addresses) (err error) {
	n.grpc, err = listen("listen", at.listen)
	if err == nil && at.http.IsValid() {
		n.http, err = listen("http", at.http)
	}
	return err
}

// openFiles opens the store before history, since it checks that the folder is this site's.
func (n *Node) openFiles(c *Config) (err error) {
	c.moveFormerData()
	if c.Data != "" {
		n.store, err = store.Open(c.Data, c.Site)
		if err != nil {
			return setting.Blame("data", err)
		}
	}
	n.ledger, err = ledger.Open(n.store)
	if err != nil {
		return err
	}
	switch limit := int64(c.HistoryMB) * 1e6; {
	case limit == 0 && c.Data != "":
		n.history, err = history.OpenForRecords(c.Data, c.Log)
	case limit == 0:
	case c.HistoryFile != nil:
		n.history, err = history.OpenScratch(c.HistoryFile, limit)
	case c.Data != "":
		n.history, err = history.Open(c.Data, limit, c.Log)
	}
	if n.history != nil {
		n.history.Site = c.Site
	}
	if err != nil {
		return err
	}
	return n.openKept(c)
}

// openKept also opens the flows of a node that keeps no more, so that they are masked and expire.
func (n *Node) openKept(c *Config) (err error) {
	folder := cmp.Or(c.KeepIn, c.Data)
	_, err = os.Stat(filepath.Join(folder, kept.FolderName))
	neverKept := errors.Is(err, fs.ErrNotExist)
	if folder == "" || c.KeepMB == 0 && neverKept {
		return nil
	}
	policy := func() privacy.Policy {
		p := privacy.Of(n.ledger)
		if c.KeepMB == 0 {
			p.Keeping = cmp.Or(p.Keeping, privacy.Off)
		}
		return p
	}
	n.kept, err = kept.Open(kept.Config{
		Data: folder, MaxBytes: cmp.Or(int64(c.KeepMB)*1e6, math.MaxInt64), MaxAge: c.KeepFor, Policy: policy, Log: c.Log,
		Now: c.Clock.Now, ClockWrong: func() bool { return n.server.Gossip.ClockSkewed() },
	})
	if err != nil {
		return setting.Blame("data", err)
	}
	return nil
}

// keyFolder is empty if the node has none.
func (c *Config) keyFolder() string {
	if c.KeyFiles == "" && c.Data != "" {
		return filepath.Join(c.Data, "keys")
	}
	return c.KeyFiles
}
