package history

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/mask"
)

func (k *Keeper) policy() privacy.Policy {
	if k.Policy == nil {
		return privacy.Policy{}
	}
	return k.Policy()
}

// masked withholds from a metric's rows the keys that this node's masks hide, or a reader's.
func (k *Keeper) masked(rows []*Row, name string, readers *treelinev1.Mask) []*Row {
	metrics := k.Metrics.Current()
	own, theirs := metrics.MaskOf(name), decodeMask(readers)
	both := own.Join(theirs)
	if both == mask.None {
		return rows
	}
	hidden := func(key string) bool { return exceeds(key, both) }
	// The keys of the present spec were made under its mask, which spares an exporter's address.
	present := metrics.Find(name)
	agreed := present != nil && (theirs == mask.None || theirs == own)
	for i, row := range rows {
		if !agreed || specOf(row) != present.Hash() {
			rows[i] = withholdKeys(row, hidden)
		}
	}
	return rows
}

// encodeMask gives nil for none.
func encodeMask(m mask.Mask) *treelinev1.Mask {
	if m == mask.None {
		return nil
	}
	ipv4, ipv6 := m.Bits()
	return &treelinev1.Mask{Ipv4: new(uint32(ipv4)), Ipv6: new(uint32(ipv6))}
}

func decodeMask(m *treelinev1.Mask) mask.Mask {
	if m == nil {
		return mask.None
	}
	return mask.Keeping(int(m.GetIpv4()), int(m.GetIpv6()))
}

// exceeds reports whether a key, as answers print it, shows more of an address than a mask keeps.
func exceeds(key string, m mask.Mask) bool {
	key, _, _ = strings.Cut(key, aggregate.BandSeparator)
	return m.CheckText(key) != nil
}

// concealRecord applies a mask to every text of a record, unless that obeys it already.
func concealRecord(r *peerv1.Record, m mask.Mask) *peerv1.Record {
	if m == mask.None {
		return r
	}
	obeyed, _ := mask.Parse(r.GetMask())
	if obeyed.Covers(m) {
		return r
	}
	concealed := &peerv1.Record{Stamp: r.GetStamp(), Begin: r.GetBegin(), End: r.GetEnd(), Mask: obeyed.Join(m).String()}
	if body, err := r.GetBody().UnmarshalNew(); err == nil { // one that cannot be read is not kept either
		concealMessage(body.ProtoReflect(), m)
		concealed.Body, _ = anypb.New(body)
	}
	return concealed
}

func concealMessage(message protoreflect.Message, m mask.Mask) {
	conceal := func(v protoreflect.Value) protoreflect.Value {
		switch value := v.Interface().(type) {
		case string:
			return protoreflect.ValueOfString(m.Text(value))
		case protoreflect.Message:
			concealMessage(value, m)
		}
		return v
	}
	for field, v := range message.Range {
		switch {
		case field.IsList():
			for i := range v.List().Len() {
				v.List().Set(i, conceal(v.List().Get(i)))
			}
		case field.IsMap():
			for key, item := range v.Map().Range {
				v.Map().Set(key, conceal(item))
			}
		default:
			message.Set(field, conceal(v))
		}
	}
}
