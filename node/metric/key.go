package metric

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

func (m *Metric) setKey(w *treelinev1.Spec) error {
	if !m.Recorded {
		w.Key = strings.Join(field.SplitKey(w.Key), ",")
	}
	switch {
	case w.Key == "":
		return nil
	case m.Kind == aggregate.Min || m.Kind == aggregate.Max:
		return mistake("key", "a %s cannot have a key; "+
			"use a sum, a ratio or a distribution, or pick one key's traffic with a predicate", w.Kind)
	case len(w.Values) > 1 && m.Kind != aggregate.Ratio:
		return mistake("key", "a sum with a key takes one value; write a metric for each, or add kind: ratio")
	}
	m.Kind, m.KeyRatio = aggregate.Keyed, m.Kind == aggregate.Ratio
	if m.Recorded {
		m.Key, m.keyKind = aggregate.ByLabel, aggregate.ByLabel
		return checkName("key", w.Key)
	}
	return nil
}

// setFields compiles the key and the predicate, for now with key files that list nothing.
func (m *Metric) setFields(w *treelinev1.Spec) error {
	w.KeyFile = strings.TrimSpace(w.KeyFile)
	switch {
	case m.Derived && w.Predicate != "":
		return mistake("predicate", "a metric of events counts all of its type; "+
			"remove it, and pick them with WHERE in the rule")
	case m.Recorded && w.Predicate != "":
		return mistake("predicate", "a recorded metric has no traffic to pick from; remove it")
	}
	if err := setMask(w); err != nil {
		return err
	}
	if err := m.use(either(w.KeyFile == "", field.Files{}, field.Blank)); err != nil {
		return err
	}
	m.Key = m.keyKind
	keyUses := m.key.Uses()
	uses := slices.Concat(keyUses, m.Where.Uses())
	m.lookups, m.NeedsVLAN = uses.Lookups(), uses.Columns()&flowkey.VLAN != 0
	holdsAddress := func(f *field.Field) bool { return f.Reveals == field.Address }
	switch {
	case w.Mask != nil && !slices.ContainsFunc(keyUses, holdsAddress):
		return mistake("mask", "the metric has no key with addresses in it; remove the mask, or use a key like src")
	case m.lookups == 0 && (w.KeyFile != "" || w.KeyDigest != ""):
		return mistake("key_file", "only a field like src_group, src_as or src_country reads a file; "+
			"change the key, or remove this")
	}
	return checkFileNames(m.fileUses())
}

// setMask fills in the defaults of a mask. That of a lone prefix is written out; in a key of
// several fields it would apply to the other addresses too.
func setMask(w *treelinev1.Spec) error {
	lonePrefix := w.Input == fromTraffic && strings.HasSuffix(w.Key, "_prefix") && !strings.Contains(w.Key, ",")
	if w.Mask == nil && !lonePrefix {
		return nil
	}
	w.Mask = &treelinev1.Mask{
		Ipv4: cmp.Or(made(&w.Mask).Ipv4, new(uint32(field.DefaultMask.IPv4))),
		Ipv6: cmp.Or(made(&w.Mask).Ipv6, new(uint32(field.DefaultMask.IPv6))),
	}
	if w.Mask.GetIpv4() > 32 || w.Mask.GetIpv6() > 128 {
		return mistake("mask", "IPv4 has 32 bits and IPv6 128; write it like {ipv4: 24, ipv6: 48}")
	}
	return nil
}

// use compiles the key and the predicate with what some key files give.
func (m *Metric) use(files field.Files) (err error) {
	w := m.Written
	m.files = files
	files, err = files.Under(m.Mask)
	if err != nil {
		return blame("key_file", err)
	}
	if w.Key != "" && !m.Recorded {
		m.key, err = field.CompileKey(field.SplitKey(w.Key), maskOf(w.Mask), files)
		if err != nil {
			return blame("key", withRemedy(err))
		}
		m.setKeyOf(m.key)
	}
	m.Where, err = field.CompilePredicate(w.Predicate, files)
	return blame("predicate", withRemedy(err))
}

func withRemedy(err error) error {
	if lack, ok := errors.AsType[*field.NoFileError](err); ok {
		return fmt.Errorf("%w; add a line like key_file: %s", err, lack.Example)
	}
	return err
}

// checkLength makes sure that each key fits in a report, with the name of its band.
func (m *Metric) checkLength(*treelinev1.Spec) error {
	if m.key == nil {
		return nil
	}
	longest, text := m.key.Longest()
	for _, band := range m.Bands {
		longest = max(longest, text+len(aggregate.BandSeparator+band.Name))
	}
	if longest > aggregate.MaxKeyLength {
		return mistake("key", "a key could take %d bytes, and %d is the most; "+
			"use fewer fields, or shorter names of groups", longest, aggregate.MaxKeyLength)
	}
	return nil
}
