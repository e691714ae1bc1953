package units

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Localize rewrites the ends of a period that are in local time, so that they mean the same at any node.
// The local time zone is that of now. Any other text, such as 90m or none, stays as it is.
//
// A local time is "2026-05-01 21:07", "2026-05-01", "yesterday 21:07" or just "21:07", which is the most recent
// such time. Beside another time of the clock or the calendar, it is the nearest that makes a period:
// at 00:05, 23:50 to 00:10 began yesterday and ends today.
func Localize(since, until string, now time.Time) (from, to string, err error) {
	first, firstErr := readLocal(since, now)
	last, lastErr := readLocal(until, now)
	if err := cmp.Or(firstErr, lastErr); err != nil {
		return "", "", err
	}
	if first.dayless {
		latest := now
		if !last.moment.IsZero() && last.moment.Before(now) {
			latest = last.moment
		}
		first.moment = first.wall.notAfter(latest.In(now.Location()))
	}
	switch {
	case last.dayless && first.moment.IsZero():
		last.moment = last.wall.notAfter(now)
	case last.dayless:
		last.moment = last.wall.notBefore(first.moment.In(now.Location()))
	}
	return first.textOr(since), last.textOr(until), nil
}

// A typedTime is an end of a period. Its moment is zero if it is no time, or while it is dayless.
type typedTime struct {
	moment         time.Time
	wall           wallTime
	local, dayless bool
}

func (t typedTime) textOr(typed string) string {
	if !t.local {
		return typed
	}
	return t.moment.Format(time.RFC3339)
}

var localForm = regexp.MustCompile(`^(\d{4}-\d\d-\d\d|today|yesterday)?[t ]*(\d\d?:\d\d(?::\d\d)?)?$`)

func readLocal(text string, now time.Time) (typedTime, error) {
	parts := localForm.FindStringSubmatch(tidy(text))
	if parts == nil || parts[1]+parts[2] == "" {
		moment, _ := Time(text) // whoever reads the text says what is wrong with it
		return typedTime{moment: moment}, nil
	}
	date, clock := parts[1], cmp.Or(parts[2], "0:00")
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	switch today := wallOf(now); date {
	case "", "today":
		date = today.Format(time.DateOnly)
	case "yesterday":
		date = today.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	shown, err := time.Parse(time.DateTime, date+" "+clock)
	if err != nil {
		return typedTime{}, fmt.Errorf("there is no such time as %q; give one like 21:07 or 2026-05-01 21:07", text)
	}
	t := typedTime{wall: wallTime{shown}, local: true, dayless: parts[1] == ""}
	moments := t.wall.moments(now.Location())
	switch {
	case t.dayless:
	case len(moments) == 1 || len(moments) > 1 && parts[2] == "":
		t.moment = moments[0]
	case len(moments) > 1:
		return t, fmt.Errorf("the clocks showed %q twice; give %s or %s",
			text, moments[0].Format(time.RFC3339), moments[1].Format(time.RFC3339))
	case parts[2] == "": // the clocks were put forward at midnight
		_, t.moment = shown.Add(-Day).In(now.Location()).ZoneBounds()
	default:
		return t, fmt.Errorf("the clocks never showed %q, as they were put forward; give a time before or after", text)
	}
	return t, nil
}

// A wallTime is what a clock and a calendar show, held as if it were UTC.
type wallTime struct{ time.Time }

func wallOf(moment time.Time) wallTime {
	_, offset := moment.Zone()
	return wallTime{moment.UTC().Add(time.Duration(offset) * time.Second)}
}

// moments gives the times, in order, at which a zone's clocks showed w.
// Around a change of the clocks there are two, or none.
func (w wallTime) moments(zone *time.Location) (moments []time.Time) {
	for _, near := range []time.Duration{-Day, Day} {
		_, offset := w.Add(near).In(zone).Zone()
		moment := w.Add(-time.Duration(offset) * time.Second).In(zone)
		if wallOf(moment).Equal(w.Time) && !slices.ContainsFunc(moments, moment.Equal) {
			moments = append(moments, moment)
		}
	}
	return moments
}

// around gives the times, in order, at which the clocks showed w's time of day within two days of a moment.
func (w wallTime) around(moment time.Time) (moments []time.Time) {
	sameDay := wallOf(moment).Truncate(Day).Add(w.Sub(w.Truncate(Day)))
	for days := -2; days <= 2; days++ {
		moments = append(moments, wallTime{sameDay.AddDate(0, 0, days)}.moments(moment.Location())...)
	}
	return moments
}

func (w wallTime) notAfter(moment time.Time) time.Time {
	moments := slices.DeleteFunc(w.around(moment), moment.Before)
	return moments[len(moments)-1]
}

func (w wallTime) notBefore(moment time.Time) time.Time {
	return slices.DeleteFunc(w.around(moment), moment.After)[0]
}
