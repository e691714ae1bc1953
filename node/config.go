package node

import (
	"log/slog"
	"os"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/site"
)

// MaxWindow is the longest window of the built-in metrics.
const MaxWindow = aggregate.MaxWindowTicks * time.Second

// Config describes a live node.
type Config struct {
	Site dht.Site
	Data string // the folder of its store; empty to keep nothing

	formerData string // where an earlier release had the default Data

	HistoryMB   uint32   // the most that past answers may take in Data; 0 to keep none
	HistoryFile *os.File // a scratch file that holds them instead; it may be nil

	KeepMB  uint32        // the most that kept flows may take in Data; 0 to keep none
	KeepFor time.Duration // how long they stay; 0 for as long as there is room
	KeepIn  string        // a scratch folder that holds them instead; it may be empty

	// Addresses beyond loopback need a secret. Port 0 takes any.
	Listen, Gossip string
	HTTP           string   // empty for none
	PageURL        string   // where people open the page, for links; empty for this node's own
	Advertise      string   // the IP address at which peers reach it, if it has several
	Join           []string // gossip addresses of other nodes
	DialOut        []string // in place of Join, Gossip and Advertise: gRPC addresses of other nodes

	// A node needs one of these two, unless all its addresses are on loopback.
	SecretFile, InvitationFile string

	CertFile, KeyFile string // an operator's own certificate for the public ports

	Window          time.Duration
	KeepDuplicates  bool
	Judging         site.Judging
	Owns            string           // a predicate for the traffic that the site counts; empty for all
	KeyFiles        string           // the folder of metrics' key files; empty for "keys" in Data
	Admission       admission.Config // zero for the default
	DeclinesHosting bool
	Input           *input.Input // nil for none; the caller closes it
	Log             *slog.Logger

	// Network and Clock stand in for the real ones, to rehearse faults. They may be nil.
	Network gossip.Network
	Clock   *clock.Clock
}

// CheckWindow says why the built-in metrics cannot have this window, or returns nil.
func CheckWindow(window time.Duration) error {
	if window < time.Second || window > MaxWindow || window%time.Second != 0 {
		return setting.Errorf("window", "bad --window %v; give whole seconds, from 1s to %v", window, MaxWindow)
	}
	return nil
}

func checkKeepFor(age time.Duration) error {
	if age != 0 && age < time.Minute {
		return setting.Errorf("keep-for", "bad --keep-for %v; give a minute or more, like 7d, or 0 for no limit", age)
	}
	return nil
}

// checkFolder lets one pass that is not there yet.
func checkFolder(name, path string) error {
	if found, err := os.Stat(path); err == nil && !found.IsDir() {
		return setting.Errorf(name, "bad --%s: %s is a file; name a folder", name, path)
	}
	return nil
}

// compileOwns is told whether the input is flow exports.
func (c *Config) compileOwns(exports bool) (*field.Predicate, error) {
	owns, err := field.CompilePredicate(c.Owns, field.Files{})
	if err != nil {
		return nil, setting.Errorf("owns", "bad --owns: %w", err)
	}
	if exports && owns.Uses().Columns()&flowkey.VLAN != 0 {
		return nil, setting.Errorf("owns", "bad --owns: VLANs are not read from flow exports; "+
			"pick the site's traffic by its addresses")
	}
	sure := flowkey.Captured
	if exports {
		sure = flowkey.Exporter
	}
	for _, f := range owns.Uses() {
		if f.Columns&(flowkey.Heading|flowkey.Optional&^sure) != 0 {
			return nil, setting.Errorf("owns", "bad --owns: this site may not know the %s of its traffic; "+
				"pick that by its addresses", f.Name)
		}
	}
	return owns, nil
}
