// Package ask answers a question about the past from the flows that a zone's sites keep.
//
// The node that is asked checks the question, and runs it in rounds. Each round is a walk of the
// zone's tree: every site scans its own flows, and each vertex merges its children's parts.
// rounds.go decides what each round asks, merge.go adds parts up, and answer.go words the last.
// Those three are plain values. docs/design/questions.md tells why the largest keys are exact.
//
// Errors are gRPC statuses, in words for the person who asked.
package ask

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/walk"
)

// Progress is told how far a question has come. It may be nil.
type Progress func(*treelinev1.Progress)

// Ask answers a question over the sites of its zone. Those that are absent, for
// the given reasons, are not asked. Each round's sites are among the last one's.
func (s *Site) Ask(
	ctx context.Context, node walk.Node, q *Question, absent map[dht.Site]string, progress Progress,
) (*treelinev1.FlowAnswer, error) {
	compiled, err := s.compile(q)
	if err != nil {
		return nil, err
	}
	roster, missing := node.View.Sites(q.Zone), map[dht.Site]string{}
	for _, site := range roster {
		if reason := absent[site]; reason != "" {
			missing[site] = reason
		}
	}
	deadline := time.Now().Add(q.Timeout)
	plan := newRounds(q, len(roster), len(missing))
	for number := uint32(1); ; number++ {
		sites := roster.Minus(slices.Sorted(maps.Keys(missing)))
		report := func(done float64) {
			if progress != nil {
				progress(&treelinev1.Progress{Round: number, Done: min(done/float64(max(len(sites), 1)), 1)})
			}
		}
		inTime, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(plan.left()))
		outcome := walk.Run(inTime, node, &scanning{s, q, q.written(), plan.next, compiled.stamp}, q.Zone, sites, report)
		cancel()
		if ctx.Err() != nil {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		maps.Copy(missing, outcome.Missing)
		if plan.take(outcome.Result, len(missing)) {
			answer := compiled.answer(outcome.Result, len(roster), missing)
			answer.Zone = new(string(q.Zone))
			return answer, nil
		}
	}
}

// Serve is this node's part in a round of another's question.
func (s *Site) Serve(
	ctx context.Context, node walk.Node, request *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error,
) error {
	scan := request.GetScan()
	q, err := Parse(scan.GetQuestion(), time.Time{})
	if err != nil {
		return err
	}
	return walk.Serve(ctx, node, &scanning{s, q, scan.GetQuestion(), decodeRound(scan), scan.GetStamp()}, request, send)
}

// A scanning is a round of a question, as the task of a walk.
type scanning struct {
	site     *Site
	question *Question
	written  *treelinev1.Question // as the node that was asked has lent the right to it
	round    round
	stamp    uint64 // of the node that was asked
}

func (t *scanning) Request() *peerv1.WalkRequest {
	scan := encodeRound(t.round)
	scan.Question, scan.Stamp = t.written, t.stamp
	return &peerv1.WalkRequest{Task: &peerv1.WalkRequest_Scan{Scan: scan}}
}

func (t *scanning) Do(ctx context.Context, report func(float64)) (*part, error) {
	leave, err := t.site.turns.enter(ctx, t.question.Class)
	if err != nil {
		return nil, err
	}
	defer leave()
	compiled, err := t.site.compile(t.question)
	if err != nil {
		return nil, err
	}
	if compiled.stamp != t.stamp {
		return nil, errOtherKeys
	}
	return t.site.scan(ctx, compiled, t.round, func(share float64) {
		report(share)
		t.site.turns.yield()
	})
}

func (t *scanning) Merge(parts []*part) *part { return merge(t.question, t.round, parts) }

func (t *scanning) Encode(p *part, into *peerv1.WalkResult) error {
	into.Scan = encodePart(t.question, p)
	return nil
}

func (t *scanning) Decode(from *peerv1.WalkResult) (*part, error) {
	return decodePart(t.question, t.round, from.GetScan())
}
