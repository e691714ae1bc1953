package wire

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/precision"
)

// An answer lists much the same keys as the last of its topic, in much the same order. So each
// travels as its place in that one, and as the differences of its range.

// maxTopBytes bounds the lists that a stream remembers. Past it, both ends forget all of them.
const maxTopBytes = 4 << 20

// tops has the last list of each topic. The zero value is empty.
type tops struct {
	last  map[aggregate.Topic][]aggregate.KeyRange
	bytes int
}

func (t *tops) remember(topic aggregate.Topic, top []aggregate.KeyRange) {
	if last, known := t.last[topic]; known {
		t.bytes -= sizeOfTop(topic, last)
	}
	if t.last == nil {
		t.last = map[aggregate.Topic][]aggregate.KeyRange{}
	}
	t.last[topic] = slices.Clone(top)
	t.bytes += sizeOfTop(topic, top)
	if t.bytes > maxTopBytes {
		*t = tops{}
	}
}

func sizeOfTop(topic aggregate.Topic, top []aggregate.KeyRange) int {
	const perKey = 32
	size := len(topic.Tree().Label()) + len(topic.Zone)
	for _, k := range top {
		size += perKey + len(k.Key)
	}
	return size
}

func (t *tops) put(topic aggregate.Topic, top []aggregate.KeyRange) *peerv1.Top {
	last := t.last[topic]
	places := make(map[string]int, len(last))
	for i, k := range last {
		places[k.Key] = i
	}
	m := &peerv1.Top{}
	for i, k := range top {
		var before precision.Range
		if place, known := places[k.Key]; known {
			delete(places, k.Key) // take allows each place once
			before = last[place].Range
			m.Keys = append(m.Keys, difference(uint64(i), uint64(place))+1)
		} else {
			m.Keys, m.Named = append(m.Keys, 0), append(m.Named, k.Key)
		}
		m.Keys = append(m.Keys, difference(before.Lo, k.Lo), difference(before.Width(), k.Width()))
	}
	t.remember(topic, top)
	return m
}

// take undoes put.
func (t *tops) take(topic aggregate.Topic, m *peerv1.Top) ([]aggregate.KeyRange, error) {
	last, named := t.last[topic], m.GetNamed()
	if len(m.GetKeys())%3 != 0 || len(m.GetKeys())/3 > len(last)+len(named) {
		return nil, errMalformed
	}
	var top []aggregate.KeyRange
	for numbers := range slices.Chunk(m.GetKeys(), 3) {
		var k aggregate.KeyRange
		switch place := after(uint64(len(top)), numbers[0]-1); {
		case numbers[0] == 0 && len(named) > 0:
			k.Key, named = named[0], named[1:]
		case numbers[0] != 0 && place < uint64(len(last)):
			k = last[place]
		default:
			return nil, errMalformed
		}
		lo, width := after(k.Lo, numbers[1]), after(k.Width(), numbers[2])
		k.Range = precision.Range{Lo: lo, Hi: lo + width}
		top = append(top, k)
	}
	t.remember(topic, top)
	return top, nil
}
