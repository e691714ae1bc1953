package alert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// format is the version of both kinds of entry. It rises when a field changes its
// meaning, so that older nodes leave the entry alone. They do so too with a rule
// that has a field which they do not know.
const format = 1

// An entry is a rule in the ledger, or with the rest of its fields a sender's record.
type entry struct {
	Format int             `json:"format"`
	Rule   json.RawMessage `json:"rule"`
	// Since is when a rule on events was applied. Earlier events do not fire it.
	Since aggregate.Tick `json:"since,omitempty"`

	// A record has its own copy of the rule, to resolve with once that is deleted.
	Version uint64       `json:"version,omitempty"` // of the rule's entry
	State   *judge.State `json:"state,omitempty"`
	Failure string       `json:"failure,omitempty"` // of the last post
}

func (e entry) encode(r *rule) (_ string, err error) {
	e.Format = format
	if e.Rule, err = (protojson.MarshalOptions{UseProtoNames: true}).Marshal(r.written); err != nil {
		return "", err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text) // it also takes out protojson's random spaces
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(e)
	return text.String(), err
}

// A record is an entry that has been read.
type record struct {
	entry
	rule       *rule
	name, text string // in the ledger
}

func decode(from ledger.Entry) (r record, err error) {
	written := &treelinev1.AlertRule{}
	if json.Unmarshal([]byte(from.Value), &r.entry) != nil || r.Format != format || protojson.Unmarshal(r.Rule, written) != nil {
		return r, fmt.Errorf("this node cannot read it, as it is of format %d, which a later version may have written; upgrade the node", r.Format)
	}
	r.name, r.text = from.Name, from.Value
	r.rule, err = compile(written)
	return r, err
}

// A book is all that a ledger says of alerts at one moment.
type book struct {
	rules    map[string]record   // by identity
	records  map[string][]record // of all senders, by identity
	unusable map[string]string   // why, by name
}

func readBook(l *ledger.Ledger) book {
	b := book{map[string]record{}, map[string][]record{}, map[string]string{}}
	entries, versions := l.All(), map[string]uint64{}
	for _, e := range entries {
		if e.Kind != ledger.Alert {
			continue
		}
		if versions[e.Name] = e.Version; e.Deleted {
			continue
		}
		if r, err := decode(e); err != nil {
			b.unusable[e.Name] = err.Error()
		} else {
			r.Version = e.Version
			b.rules[r.rule.identity("")] = r
		}
	}
	for _, e := range entries {
		if e.Kind != ledger.Firing || e.Deleted {
			continue
		}
		// A record can outrun its rule, which must not pass for the rule's deletion.
		r, err := decode(e)
		if name, _, _ := strings.Cut(e.Name, "/"); err == nil && r.State != nil && r.Version <= versions[name] && b.unusable[name] == "" {
			b.records[r.rule.identity("")] = append(b.records[r.rule.identity("")], r)
		}
	}
	return b
}

// recordName is where a sender keeps a rule's state. Each has a place of its own,
// so that two across a partition do not write over each other.
func recordName(r *rule, sender dht.Site) string {
	return fmt.Sprintf("%s/%s/%x", r.key(), r.identity(""), xxhash.Sum64String(string(sender)))
}
