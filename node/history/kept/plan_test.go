package kept

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The planner alone, on files that shrink as real ones do.
func TestUpkeepHoldsTheLimitAndCoarsensBeforeItRemoves(t *testing.T) {
	const footer, flushes = 9000, 6000
	rng := rand.New(rand.NewPCG(1, 0))
	for _, flushSize := range []int64{100, 20_000, 900_000} {
		p := planner{maxBytes: 64 << 20}
		var written, kept int64
		for n := range uint64(flushes) {
			at := int64(4 * n)
			f := file{Span: Span{at, at + 4}, first: n, last: n, stored: at, size: footer + flushSize + rng.Int64N(flushSize)}
			p.files, kept = append(p.files, f), kept+f.size
			for j := p.next(); j.action != 0; j = p.next() {
				at, merged := slices.Index(p.files, j.files[0]), []file{j.files[0]}
				for _, f := range j.files[1:] {
					merged[0].Until, merged[0].last, merged[0].size = f.Until, f.last, merged[0].size+f.size-footer
				}
				switch j.action {
				case merge:
					written += merged[0].size
				case coarsen:
					merged[0].grade, merged[0].size = merged[0].grade+1, footer+merged[0].size/shrinkage
				case remove:
					if at != 0 || merged[0].grade != len(grades)-1 {
						t.Fatalf("flushes of %d bytes: it removes file %d, of grade %d", flushSize, at, merged[0].grade)
					}
					merged = nil
				}
				p.files = slices.Replace(p.files, at, at+len(j.files), merged...)
			}
		}
		var total int64
		for _, f := range p.files {
			total += f.size
		}
		newest := p.files[len(p.files)-1]
		if total > p.maxBytes || len(p.files) > 200 || newest.grade != 0 || written > 2*kept {
			t.Errorf("flushes of %d bytes leave %d in %d files, and merges wrote %d for %d", flushSize, total, len(p.files), written, kept)
		}
	}
}
