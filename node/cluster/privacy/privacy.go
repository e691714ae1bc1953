// Package privacy has what a cluster has decided about its subscribers' addresses: its mask, and
// whether its sites keep flows. It owns the ledger's entries of the kind Privacy, and keeps no state.
//
// Each part of a node that makes something of addresses reads the policy and applies it to all that it
// makes: the metrics to their keys, the rules to their events, and the kept flows to their rows.
package privacy

import (
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/config/mask"
)

// format is that of the ledger's entries, whose text is a mask or a Keeping.
const format registry.Format = 1

const maskName, keepingName = "mask", "keeping"

// Keeping says whether sites keep flows.
type Keeping string

// The states of keeping. The zero value is On.
const (
	On      Keeping = ""
	Off     Keeping = "off"     // those that were kept stay until they expire, and cannot be asked
	Deleted Keeping = "deleted" // off, and those that were kept are removed
)

// A Policy is the cluster's, as one node knows it. The zero Policy is that of a new cluster.
type Policy struct {
	Mask    mask.Mask
	Keeping Keeping
	// Unsure says that the cluster may have a coarser mask than the node knows or can read.
	Unsure bool
}

// InForce is the mask for what the node stores or sends now.
func (p Policy) InForce() mask.Mask {
	if p.Unsure {
		return mask.All
	}
	return p.Mask
}

// Of reads the policy in a ledger.
func Of(l *ledger.Ledger) Policy {
	p := Policy{Unsure: l.Behind()} // first, so that the entries are no older than this
	if entry, set := l.Get(ledger.Privacy, maskName); set {
		text, _ := format.OpenText(entry) // what cannot be opened is no mask either
		parsed, err := mask.Parse(text)
		p.Mask, p.Unsure = parsed, p.Unsure || err != nil
	} else {
		p.Mask = inherited(l)
	}
	if entry, set := l.Get(ledger.Privacy, keepingName); set {
		text, err := format.OpenText(entry)
		p.Keeping = Keeping(text)
		if err != nil {
			p.Keeping = Off
		}
	}
	return p
}

// SetMask sets the cluster's mask, or lifts it. An operator's word ends a node's doubt.
func SetMask(by secret.Credential, l *ledger.Ledger, m mask.Mask) error {
	err := write(by, l, maskName, m.String())
	if err == nil {
		l.CatchUp()
	}
	return err
}

// SetKeeping says whether the cluster's sites keep flows.
func SetKeeping(by secret.Credential, l *ledger.Ledger, k Keeping) error {
	return write(by, l, keepingName, string(k))
}

func write(by secret.Credential, l *ledger.Ledger, name, text string) error {
	_, err := l.WriteAll(by, ledger.Entry{Kind: ledger.Privacy, Name: name, Value: format.SealText(text)})
	return err
}
