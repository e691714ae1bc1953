package summary

// texts holds the bytes of long keys, end to end. A metric's keys come in few
// sizes, so a gap is simply kept for the next key of its size.
type texts struct {
	bytes []byte
	gaps  [][]uint32 // by size
}

// A span is a part of texts.bytes. The zero span is none.
type span struct{ start, size uint32 }

func (t *texts) at(s span) []byte { return t.bytes[s.start:][:s.size] }

func (t *texts) add(text string) span {
	s := span{uint32(len(t.bytes)), uint32(len(text))}
	if len(text) >= len(t.gaps) || len(t.gaps[s.size]) == 0 {
		t.bytes = append(t.bytes, text...)
		return s
	}
	gaps := t.gaps[s.size]
	s.start, t.gaps[s.size] = gaps[len(gaps)-1], gaps[:len(gaps)-1]
	copy(t.at(s), text)
	return s
}

func (t *texts) remove(s span) {
	if s.size == 0 {
		return
	}
	for len(t.gaps) <= int(s.size) {
		t.gaps = append(t.gaps, nil)
	}
	t.gaps[s.size] = append(t.gaps[s.size], s.start)
}

func (t *texts) reset() { t.bytes, t.gaps = t.bytes[:0], nil }
