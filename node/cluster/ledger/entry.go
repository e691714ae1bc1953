package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/api/secret"
)

// A Kind is one sort of entry. A node keeps and spreads the kinds it does not know.
type Kind string

// The kinds of entry.
const (
	Site    Kind = "site"    // a site's last gossip address, or DialsOut, signed by its own node
	Left    Kind = "left"    // a site whose node was stopped cleanly
	Retired Kind = "retired" // a site that is off the roster
	Revoked Kind = "revoked" // the ID of a token
	Metric  Kind = "metric"  // an operator's own spec
	Rules   Kind = "rules"   // an operator's file of rules
	Alert   Kind = "alert"   // an operator's rule, with its receiver's URL
	Serves  Kind = "serves"  // the prefixes that a site serves, or a part of them
	Privacy Kind = "privacy" // the cluster's mask, or whether it keeps flows
	Firing  Kind = "firing"  // what one sender knows of one alert's incidents
	Doubted Kind = "doubted" // a site that does not answer those behind it in line to send alerts
	Former  Kind = "former"  // the ID of a cluster from which a node came to this one
	Origin  Kind = "origin"  // a site and its address, as a store of format 1 had them

	Attached Kind = "attached" // a site that dials out, as one relay carries it
	Expelled Kind = "expelled" // a revoked site, and the date up to which its invitations are void
	Secrets  Kind = "secrets"  // one that the nodes which hold none are to trust or, if deleted, not to
	Renewal  Kind = "renewal"  // an invited site's certificates from those secrets

	FloodRule Kind = "flood"   // the least rates of a flood at a prefix, or its exemption
	Flooded   Kind = "flooded" // the targets that are under attack over all sites
)

// DialsOut is the address of a site that has none.
const DialsOut = "dials out"

// isSetting reports whether operators write the kind. Nodes write the others by themselves.
func (k Kind) isSetting() bool {
	return slices.Contains(settings, k)
}

var settings = []Kind{Retired, Revoked, Expelled, Secrets, Renewal, Metric, Rules, Alert, Serves, Privacy, FloodRule}

// An Entry is one version of one named thing.
type Entry struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Version is when it was written, in Unix microseconds. Format 1 counted edits
	// here, so its entries are earlier than any that has a time.
	Version uint64 `json:"version"`
	// Written is the time, where Version had to be later to pass the version before.
	Written uint64 `json:"written,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Value   string `json:"value,omitempty"`

	// A setting also has the site that wrote it, and the times of the versions that
	// led to it, latest first. These serve only the log.
	Writer string  `json:"writer,omitempty"`
	Past   History `json:"past,omitzero"`

	Proof secret.Proof `json:"proof,omitempty"`
}

// A History is the times of an entry's latest versions, and then zeros.
type History [8]uint64

// Key is the same for all versions of one thing.
func (e Entry) Key() string { return string(e.Kind) + "/" + e.Name }

func (e Entry) size() int {
	if e.Version == 0 {
		return 0
	}
	return len(e.Kind) + len(e.Name) + len(e.Value) + len(e.Proof) + entryOverhead
}

func (e Entry) hash() uint64 {
	hash := xxhash.New()
	_, _ = fmt.Fprintf(hash, "%q %d %d %t ", e.Key(), e.Version, e.Written, e.Deleted) // a hash takes every write
	_, _ = hash.WriteString(e.Value)
	_, _ = hash.WriteString(string(e.Proof))
	return hash.Sum64()
}

func (e Entry) time() uint64 { return cmp.Or(e.Written, e.Version) }

// Undated reports whether the entry is as a store of format 1 had it.
func (e Entry) Undated() bool { return e.time() < mostEdits }

// Dates gives when a setting and its latest forerunners were written, latest first, in Unix microseconds.
func (e Entry) Dates() []uint64 {
	return slices.DeleteFunc(append([]uint64{e.time()}, e.Past[:]...), func(date uint64) bool { return date == 0 })
}

func (e Entry) saysSame(other Entry) bool {
	return e.Deleted == other.Deleted && e.Value == other.Value
}

// beats orders versions. Of two written at once, a deletion or the greater value wins.
func (e Entry) beats(other Entry) bool {
	order := cmp.Or(cmp.Compare(e.Version, other.Version), cmp.Compare(e.Written, other.Written))
	if order != 0 {
		return order > 0
	}
	if e.Deleted != other.Deleted {
		return e.Deleted
	}
	return e.Value > other.Value
}

// disputes reports whether two settings claim to be the same edit of format 1, and differ.
// That format had neither dates nor checksums, so either may be the later, or be damaged.
// Neither replaces the other, and the next change replaces both.
func (e Entry) disputes(other Entry) bool {
	sameEdit := e.Version == other.Version && e.Undated()
	return sameEdit && e.Kind.isSetting() && !e.Deleted && !other.Deleted && e.Value != other.Value
}

// isSound is false for an entry that no node writes. With a slash in its kind, it would have another's key.
func (e Entry) isSound() bool {
	return e.Version > 0 && (!e.Deleted || e.Value == "") && !strings.Contains(string(e.Kind), "/")
}

// lacksValue is true of a stored definition in which the name of a field was damaged.
func (e Entry) lacksValue() bool {
	return (e.Kind == Metric || e.Kind == Rules || e.Kind == Alert) && !e.Deleted && e.Value == ""
}

// stamped dates an entry so that it beats the one that it replaces, even if that is
// from the future. All who replace such an entry come to the same Version, however
// often they do it, so their times still decide between them.
func (e Entry) stamped(at time.Time, replaced Entry) Entry {
	now := uint64(max(at.UnixMicro(), 1))
	switch {
	case now > replaced.Version:
		e.Version, e.Written = now, 0
	case replaced.Written != 0 && now > replaced.Written:
		e.Version, e.Written = replaced.Version, now
	default:
		e.Version, e.Written = replaced.Version+1, now
	}
	return e
}

// history is the Past of an entry that replaces this one.
func (e Entry) history() History {
	past := History{e.time()}
	copy(past[1:], e.Past[:])
	return past
}

// mostEdits tells a count of edits from a time: it is 12 days into 1970.
const mostEdits = 1 << 40

func (e Entry) describe() string {
	text := "applied"
	if e.Deleted {
		text = "deleted"
	}
	if e.Writer != "" {
		text += " at " + e.Writer
	}
	if e.Undated() {
		return fmt.Sprintf("%s as edit %d", text, e.Version)
	}
	return text + " on " + time.UnixMicro(int64(e.time())).UTC().Format(time.RFC3339Nano)
}
