package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/query/ask"
)

// How long the time before is, in seconds.
const (
	beforeMultiple = 4 // of the period
	shortestBefore = 30
	longestBefore  = 4 * 3600 // unless the period itself is longer
	// leastCovered is how much of the time before a site must cover, or a quarter of the period if that is more.
	leastCovered = 5
)

// A Question asks what rose in a period. It has no keys and no step.
type Question struct {
	ask.Question
	// Before is when the time to compare with ends, in Unix seconds. 0 means at Since.
	Before int64
}

// Parse reads a question as a person typed it. Times that say how long ago count from now.
func Parse(typed *treelinev1.ExplainRequest, now time.Time) (*Question, error) {
	asked, err := ask.Parse(&treelinev1.Question{
		Value: typed.GetValue(), Where: typed.GetWhere(), Since: typed.GetSince(), Until: typed.GetUntil(),
		Zone: typed.GetZone(), Timeout: typed.GetTimeout(), Class: typed.GetClass(),
		KeyFile: typed.GetKeyFile(), Mask: typed.GetMask(),
	}, now)
	if err != nil {
		return nil, err
	}
	q := &Question{Question: *asked}
	if q.Value.Kind != partial.Sum {
		return nil, invalid("%s is no sum, so it has no parts that rise; give one of %s",
			q.Value.Name, strings.Join(partial.Sums, ", "))
	}
	if typed.GetBefore() == "" {
		return q, nil
	}
	before, err := units.TimeOrAgo(typed.GetBefore(), now)
	if err != nil || before.Unix() <= 0 {
		return nil, invalid("bad before %.40q; give how long ago, like 90m, or a time with its offset", typed.GetBefore())
	}
	q.Before = before.Unix()
	if _, err := units.Time(typed.GetBefore()); err != nil { // it says how long ago, and is rounded as since is
		q.Before -= q.Before % ask.RowSeconds
	}
	if q.Before > q.Since {
		return nil, invalid("before is later than since; the time to compare with must end before the period begins")
	}
	return q, nil
}

func invalid(format string, args ...any) error {
	return status.Error(codes.InvalidArgument, fmt.Sprintf(format, args...))
}

// A period is the Unix seconds from one up to another.
type period struct{ since, until int64 }

func (p period) seconds() int64 { return p.until - p.since }

// timeBefore is longer where flow records lag, since those of its end may not have come yet.
func (q *Question) timeBefore(lag int64) period {
	own, until := q.Until-q.Since, q.Since
	if q.Before != 0 {
		until = q.Before
	}
	seconds := max(min(beforeMultiple*own, longestBefore), own, shortestBefore) + 2*lag
	since := max(until-seconds, 0)
	return period{since - since%ask.RowSeconds, max(until, 1)}
}

// enough is the least of the time before that a site must cover.
func (q *Question) enough() int64 { return max(leastCovered, (q.Until-q.Since)/beforeMultiple) }

// trimmed leaves out the gaps at the start of the time before, as when the sites have not run for long.
// A rate over a gap has no upper end.
func (q *Question) trimmed(before period, coverage *treelinev1.FlowCoverage) period {
	byStart := func(a, b *treelinev1.SiteGap) int { return a.GetSince().AsTime().Compare(b.GetSince().AsTime()) }
	for _, gap := range slices.SortedFunc(slices.Values(coverage.GetGaps()), byStart) {
		end := gap.GetUntil().GetSeconds()
		if gap.GetSince().GetSeconds() <= before.since && before.until-end >= q.enough() {
			before.since = max(before.since, end)
		}
	}
	return before
}
