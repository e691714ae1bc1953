package history

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/units"
)

// Limits on the answers of one period.
const (
	MinPoints     = 3
	DefaultPoints = 120
	MaxPoints     = 1000
)

// reach is how many seconds from a time its neighbours in the coarsest tier can be.
const reach = 2 * coarsestStep

// Plan turns what a client asks into what keepers are asked.
func Plan(topic aggregate.Topic, request *treelinev1.HistoryRequest, now time.Time) (*peerv1.RecallRequest, error) {
	plan := &peerv1.RecallRequest{
		Metric: topic.Metric, Zone: string(topic.Zone), Limit: min(request.GetLimit(), MaxKeys), Step: 1,
	}
	if request.GetAt() != "" {
		if request.GetSince() != "" || request.GetUntil() != "" || request.GetPoints() != 0 {
			return nil, errors.New("at is one time, and since, until and points are for a period; give one or the other")
		}
		at, err := parseTime("at", request.GetAt(), now)
		if err == nil && at > now.Unix() {
			err = inFuture("at", at, now)
		}
		plan.Around, plan.Since, plan.Until = &at, max(at-reach, 0), at+reach
		return plan, err
	}
	if request.GetSince() == "" {
		return nil, errors.New("no time is given; give at for one answer, or since for a period")
	}
	since, until, err := parsePeriod(request.GetSince(), request.GetUntil(), now)
	if err != nil {
		return nil, err
	}
	points := cmp.Or(request.GetPoints(), DefaultPoints)
	if points < MinPoints || points > MaxPoints {
		return nil, fmt.Errorf("bad points %d; give from %d to %d", points, MinPoints, MaxPoints)
	}
	plan.Since, plan.Until, plan.Points = since, until, points
	plan.Step = stepFor(until-since, int64(points))
	return plan, nil
}

// parsePeriod reads the two ends of a period, which ends now at the latest.
func parsePeriod(sinceText, untilText string, now time.Time) (since, until int64, _ error) {
	since, sinceErr := parseTime("since", sinceText, now)
	until, untilErr := parseTime("until", cmp.Or(untilText, "0s"), now)
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return 0, 0, err
	}
	switch {
	case since > now.Unix():
		return 0, 0, inFuture("since", since, now)
	case since > until:
		return 0, 0, fmt.Errorf("since, %s, is after until, %s; swap them", formatTick(since), formatTick(until))
	}
	return since, min(until, now.Unix()), nil
}

// stepFor is the least round step that cuts a span into about so many points. Each
// is a multiple of the tiers' steps below it.
func stepFor(span, points int64) int64 {
	const hour = 3600
	least := span/(points-2) + 1 // a step is cut at each end, and the last row is extra
	for _, step := range []int64{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800} {
		if step >= least {
			return step
		}
	}
	return (least + hour - 1) / hour * hour
}

// parseTime reads the time that a field of a request gives, as a tick.
func parseTime(name, text string, now time.Time) (int64, error) {
	moment, err := units.TimeOrAgo(text, now)
	if err != nil {
		const form = "bad %s %.40q; give how long ago, like 90m or 7d, or a time with its offset, like %s"
		return 0, fmt.Errorf(form, name, text, formatTick(now.Unix()))
	}
	return max(moment.Unix(), 0), nil
}

func inFuture(name string, tick int64, now time.Time) error {
	return fmt.Errorf("%s, %s, is in the future; the node's time is %s", name, formatTick(tick), formatTick(now.Unix()))
}

// formatTick writes a tick as a request takes it.
func formatTick(tick int64) string { return time.Unix(tick, 0).UTC().Format(time.RFC3339) }
