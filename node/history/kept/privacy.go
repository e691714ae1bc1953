package kept

import (
	"context"
	"slices"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/history/kept/scan"
)

// A mask is put on rows in two places. The drafter puts it on all that is written, and upkeep
// rewrites the files that have a finer one. A reading puts it on all that a question sees, so
// the answer never depends on how far upkeep has got, or on which mask the asker has heard of.

// shown gives a page as the question may see it. Its rows have one mask, and were seen under another.
func (r *reading) shown(page rows.Page, has, seenUnder mask.Mask) rows.Page {
	under, expected := r.mask.Join(seenUnder), r.question.Mask
	if has == expected && has.Covers(under) {
		return page
	}
	return r.masked.Show(page, under, expected)
}

// askNothing is the answer of a site that covers none of the period.
func askNothing(ctx context.Context, q *scan.Question, cause string) (*Answer, error) {
	answer, err := ask(ctx, q, nil, func() (*reading, error) { return &reading{}, nil })
	if err == nil {
		answer.Gaps = []Gap{{Span{q.Since, q.Until}, cause}}
	}
	return answer, err
}

// MaskOf gives the mask of the newest flows in a data folder. It is None if there are none.
func MaskOf(data string) mask.Mask {
	files, _, _ := list(folderIn(data)) // whoever reads the folder says what is wrong with it
	return maskOf(files)
}

// maskOf passes over the files of a node that had yet to hear of its cluster's mask.
func maskOf(files []file) mask.Mask {
	for _, f := range slices.Backward(files) {
		if f.mask != mask.All {
			return f.mask
		}
	}
	return mask.None
}

// exposed finds the first file that shows more than the mask leaves, and can be rewritten.
func (p *planner) exposed() []file {
	for i, f := range p.files {
		if !f.mask.Covers(p.mask) && p.readable(&f) {
			return p.files[i : i+1]
		}
	}
	return nil
}
