package ask

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/metric/field"
)

// Limits of a question.
const (
	DefaultLimit   = 10
	MaxLimit       = 1000
	MaxPoints      = 120_000 // in the series of the total and all keys
	DefaultTimeout = 5 * time.Minute
	MaxTimeout     = time.Hour
)

const (
	// SiteKey is the key that the sites add themselves, since no flow has it.
	SiteKey = "site"
	// settling is how long after their traffic flows can be asked.
	settling = 2 * time.Second
	// RowSeconds is the span of the finest rows. A period that cuts them has wider ranges.
	RowSeconds = 10
	// longPeriod is the one past which a question is in the class bulk.
	longPeriod = 3600
)

// A Question has been checked, but for its fields and its predicate, which each site compiles.
type Question struct {
	Value   partial.Value
	By      []string
	Where   string
	KeyFile string
	Mask    mask.Mask // on its keys. A site whose own is coarser widens its ranges.

	Since, Until, Step int64 // in seconds

	Zone    dht.Vertex
	Limit   int
	Timeout time.Duration
	Class   priority.Class
}

// Parse reads a question as a person typed it. Times that say how long ago count from now.
func Parse(typed *treelinev1.Question, now time.Time) (*Question, error) {
	q := &Question{
		By: field.SplitKey(typed.GetBy()), Where: strings.TrimSpace(typed.GetWhere()), KeyFile: typed.GetKeyFile(),
		Limit: int(min(cmp.Or(typed.GetLimit(), DefaultLimit), MaxLimit+1)),
	}
	var valueErr, zoneErr, maskErr error
	q.Mask, maskErr = mask.Parse(cmp.Or(typed.GetMask(), mask.None.String()))
	q.Value, valueErr = partial.ParseValue(cmp.Or(typed.GetValue(), "bytes"))
	q.Zone, zoneErr = dht.ParseZone(typed.GetZone())
	periodErr := q.setPeriod(typed, now)
	if err := cmp.Or(valueErr, zoneErr, maskErr, periodErr, q.checkSize(), q.setUrgency(typed)); err != nil {
		return nil, invalid(err)
	}
	return q, nil
}

// Within gives a question the times that it leaves out, from a folder whose flows span from one time until
// another. Its period ends with those flows, unless that would leave nothing of it.
func Within(typed *treelinev1.Question, from, until int64, now time.Time) {
	step, _ := units.Seconds(typed.GetStep()) // Parse says what is wrong with the step and the times
	multiple := roundStep(int64(step))
	end, endErr := parseTime("until", typed.GetUntil(), now, RowSeconds)
	switch {
	case typed.GetSince() != "":
	case endErr == nil && end <= from: // which gets an empty answer, not an error about a since that nobody gave
		typed.Since = format(max(end-multiple, 0))
	case step == 0:
		typed.Since = format(from)
	default:
		typed.Since = format(from / multiple * multiple)
	}
	since, _ := parseTime("since", typed.GetSince(), now, multiple)
	if typed.GetUntil() == "" && since < until {
		typed.Until = format(until)
	}
}

func invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

func (q *Question) setPeriod(typed *treelinev1.Question, now time.Time) error {
	if typed.GetSince() == "" {
		return errors.New("no period is given; give since, like 10m for the last ten minutes")
	}
	if typed.GetStep() != "" {
		step, err := units.Seconds(typed.GetStep())
		if err != nil || step == 0 {
			return fmt.Errorf("bad step %.40q; give whole seconds or more, like 10s or 5m", typed.GetStep())
		}
		q.Step = int64(step)
	}
	var sinceErr, untilErr error
	q.Since, sinceErr = parseTime("since", typed.GetSince(), now, roundStep(q.Step))
	q.Until = now.Add(-settling).Unix()
	if typed.GetUntil() != "" {
		q.Until, untilErr = parseTime("until", typed.GetUntil(), now, RowSeconds)
	}
	switch err := cmp.Or(sinceErr, untilErr); {
	case err != nil:
		return err
	case q.Since < q.Until:
		return nil
	case typed.GetUntil() == "":
		return tooLate(q.Since, q.Until)
	}
	return fmt.Errorf("since, %s, is not before until, %s; swap them", format(q.Since), format(q.Until))
}

// roundStep is what a series that begins some time ago begins on a multiple of.
func roundStep(step int64) int64 {
	if step > 0 && step%RowSeconds == 0 {
		return step
	}
	return RowSeconds
}

// parseTime rounds a time that says how long ago down to a multiple of some seconds.
func parseTime(name, text string, now time.Time, multiple int64) (int64, error) {
	if moment, err := units.Time(text); err == nil {
		return max(moment.Unix(), 0), nil
	}
	moment, err := units.TimeOrAgo(text, now)
	if err != nil {
		const form = "bad %s %.40q; give how long ago, like 90m or 7d, or a time with its offset, like %s"
		return 0, fmt.Errorf(form, name, text, format(now.Unix()))
	}
	return max(moment.Unix(), 0) / multiple * multiple, nil
}

func format(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.RFC3339) }

func tooLate(since, latest int64) error {
	return fmt.Errorf("since, %s, is too late; flows can be asked up to %s", format(since), format(latest))
}

// EndBy cuts off the part of the period that live sites cannot know yet.
func (q *Question) EndBy(now time.Time) error {
	q.Until = min(q.Until, now.Add(-settling).Unix())
	if q.Since >= q.Until {
		return invalid(tooLate(q.Since, q.Until))
	}
	return nil
}

func (q *Question) checkSize() error {
	rows := 1
	if len(q.By) > 0 {
		rows += q.Limit
	}
	switch {
	case len(q.By) > field.MaxParts:
		return fmt.Errorf("by has %d keys; give up to %d", len(q.By), field.MaxParts)
	case len(q.fields()) < len(q.By)-1:
		return fmt.Errorf("%s is named twice; remove one", SiteKey)
	case q.Limit > MaxLimit:
		return fmt.Errorf("an answer lists up to %d keys; ask for fewer", MaxLimit)
	case q.steps() > scan.MaxSteps:
		return fmt.Errorf("that is %d steps, and a series has up to %d; give a longer step or a shorter period",
			q.steps(), scan.MaxSteps)
	case rows*q.steps() > MaxPoints:
		return fmt.Errorf("%d series of %d steps are over %d points; ask for fewer keys, or give a longer step",
			rows, q.steps(), MaxPoints)
	}
	return nil
}

func (q *Question) setUrgency(typed *treelinev1.Question) (err error) {
	q.Timeout, err = units.Duration(cmp.Or(typed.GetTimeout(), DefaultTimeout.String()))
	if err != nil || q.Timeout < time.Second || q.Timeout > MaxTimeout {
		return fmt.Errorf("bad timeout %.40q; give from 1s to 1h", typed.GetTimeout())
	}
	switch {
	case typed.GetClass() != "":
		q.Class, err = priority.ParseClass(typed.GetClass())
	case q.Until-q.Since > longPeriod:
		q.Class = priority.Bulk
	default:
		q.Class = priority.Interactive
	}
	return err
}

// written is the question as any node reads it alike.
func (q *Question) written() *treelinev1.Question {
	w := &treelinev1.Question{
		Value: q.Value.Name, By: strings.Join(q.By, ","), Where: q.Where, KeyFile: q.KeyFile,
		Since: format(q.Since), Until: format(q.Until), Limit: uint32(q.Limit), Class: q.Class.String(),
	}
	w.Mask = encodeMask(q.Mask)
	if q.Step > 0 {
		w.Step = fmt.Sprintf("%ds", q.Step)
	}
	return w
}

func (q *Question) bySite() bool { return slices.Contains(q.By, SiteKey) }

// fields are the keys that flows have.
func (q *Question) fields() []string {
	return slices.DeleteFunc(slices.Clone(q.By), func(name string) bool { return name == SiteKey })
}

func (q *Question) steps() int {
	if q.Step == 0 {
		return 0
	}
	return int((q.Until-q.Since-1)/q.Step + 1)
}

// span is the time of a step. The last may be short.
func (q *Question) span(step int) (since, until int64) {
	since = q.Since + int64(step)*q.Step
	return since, min(since+q.Step, q.Until)
}
