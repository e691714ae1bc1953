package field

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// MaxParts is the most fields in a key.
const MaxParts = 4

// Separator stands between the parts of a key's text.
const Separator = " | "

// A Key is one field, or several, to count by. It is never changed.
//
// The key of one field is that field's bytes. In that of several, each part has its length before it.
type Key struct {
	parts   []part
	mask    *Mask
	cluster mask.Mask // if it has changed any part
}

type part struct {
	*Field
	mask *Mask
	kind aggregate.KeyKind
	of   func([]byte, *path) []byte
}

// SplitKey gives the names in text like "src, dst_port", in lower case.
func SplitKey(typed string) []string {
	return strings.FieldsFunc(spelling.Tidy(typed), func(r rune) bool { return r == ',' || r == ' ' })
}

// CompileKey makes the key of some fields. The mask, which may be nil, applies to all that reveal an Address.
func CompileKey(names []string, mask *Mask, files Files) (*Key, error) {
	if len(names) == 0 || len(names) > MaxParts {
		return nil, fmt.Errorf("give from 1 to %d fields, like src,dst_port", MaxParts)
	}
	k, v := &Key{mask: mask}, newVocabulary(files)
	for i, name := range names {
		f, err := v.find("key", name)
		if err != nil {
			return nil, err
		}
		if slices.Index(names, name) < i {
			return nil, fmt.Errorf("%s is named twice; remove one", name)
		}
		k.parts = append(k.parts, newPart(f, mask))
	}
	return k, nil
}

func newPart(f *Field, mask *Mask) part {
	kind, of := f.domain.key(mask)
	if f.Columns&(flowkey.Optional|flowkey.Heading) != 0 {
		of = f.orUnknown(of)
	}
	return part{f, mask, kind, of}
}

func (f *Field) orUnknown(of func([]byte, *path) []byte) func([]byte, *path) []byte {
	return func(key []byte, p *path) []byte {
		if !f.knownIn(p) {
			return append(key, flowkey.Unknown...)
		}
		return of(key, p)
	}
}

// Uses lists the key's fields, in order. A nil key has none.
func (k *Key) Uses() (uses Uses) {
	if k == nil {
		return nil
	}
	for _, p := range k.parts {
		uses = append(uses, p.Field)
	}
	return uses
}

// Append adds the key of a path to buffer.
func (k *Key) Append(buffer []byte, p *flowkey.Path) []byte {
	if len(k.parts) == 1 {
		return k.parts[0].of(buffer, p)
	}
	for i := range k.parts {
		at := len(buffer)
		buffer = k.parts[i].of(append(buffer, 0), p)
		buffer[at] = byte(len(buffer) - at - 1)
	}
	return buffer
}

// Longest is the most bytes in a key, and in its text.
func (k *Key) Longest() (key, text int) {
	for _, p := range k.parts {
		partKey, partText := p.domain.longest()
		key, text = key+partKey, text+partText
	}
	if n := len(k.parts); n > 1 {
		key, text = key+n, text+(n-1)*len(Separator)
	}
	return key, text
}

// Singles gives the key of each of its fields alone.
func (k *Key) Singles() (singles []*Key) {
	for i := range k.parts {
		singles = append(singles, &Key{k.parts[i : i+1], k.mask, k.cluster})
	}
	return singles
}

// Join makes a key of those of its Singles.
func Join(singles []string) string {
	if len(singles) == 1 {
		return singles[0]
	}
	var key []byte
	for _, single := range singles {
		key = append(append(key, byte(len(single))), single...)
	}
	return string(key)
}

// Cut undoes Join. The key may come from a peer, and be any bytes.
func (k *Key) Cut(key string) []string {
	if len(k.parts) == 1 {
		return []string{key}
	}
	singles := make([]string, len(k.parts))
	for i := 0; i < len(singles) && key != ""; i++ {
		end := min(1+int(key[0]), len(key))
		singles[i], key = key[1:end], key[end:]
	}
	return singles
}

// Parts gives the text of each part of a key.
func (k *Key) Parts(key string) []string {
	texts := k.Cut(key)
	for i, p := range k.parts {
		texts[i] = p.kind.Format(texts[i])
	}
	return texts
}

// Kind is the key as the trees know it.
func (k *Key) Kind() aggregate.KeyKind {
	if len(k.parts) == 1 {
		return k.parts[0].kind
	}
	return compound{k}
}

type compound struct{ key *Key }

func (c compound) String() string {
	var names []string
	for _, p := range c.key.parts {
		names = append(names, p.Name)
	}
	return strings.Join(names, ",")
}

func (c compound) Format(key string) string { return strings.Join(c.key.Parts(key), Separator) }

// Parse gives the key that a person means by some text, and an example of such text.
// An address stands for its prefix where there is a mask.
func (k *Key) Parse(typed string) (key, example string, ok bool) {
	texts := k.Split(typed)
	ok = len(texts) == len(k.parts)
	var singles, examples []string
	for i, p := range k.parts {
		text := ""
		if i < len(texts) {
			text = texts[i]
		}
		partKey, partExample, fits := p.domain.parseKey(text, p.mask)
		if spelling.Tidy(text) == flowkey.Unknown && !p.knownIn(&path{}) {
			partKey, fits = flowkey.Unknown, true
		}
		if len(k.parts) == 1 {
			return partKey, partExample, fits
		}
		singles = append(singles, partKey)
		partExample, _, _ = strings.Cut(partExample, " or ")
		examples, ok = append(examples, strings.Trim(partExample, `",`)), ok && fits
	}
	return Join(singles), strconv.Quote(strings.Join(examples, Separator)), ok
}

// Split cuts a key's text into its parts. People may type commas between them.
func (k *Key) Split(text string) []string {
	for _, separator := range []string{Separator, "|", ","} {
		if texts := strings.Split(text, separator); len(texts) == len(k.parts) {
			return texts
		}
	}
	return []string{text}
}

// Filter writes the predicate that picks just the traffic of a key, given the text of its parts.
func (k *Key) Filter(texts []string) string {
	var conditions []string
	for i, p := range k.parts[:min(len(texts), len(k.parts))] {
		if p.kind == flowkey.Flow && p.mask != nil {
			conditions = append(conditions, maskedFlowFilter(texts[i], *p.mask))
		} else {
			conditions = append(conditions, Equals(p.Name, texts[i]))
		}
	}
	return strings.Join(conditions, " and ")
}

// Equals writes the predicate that a field has a printed key.
func Equals(name, text string) string { return name + " == " + strconv.Quote(text) }
