package units

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

// Day is what d stands for, whatever the calendar does.
const Day = 24 * time.Hour

var (
	errDuration = errors.New("give a number and a unit, like 90s, 5m or 1d")
	errSeconds  = errors.New("give whole seconds with their unit, like 30s or 5m")
	errTime     = errors.New("give a time with its offset, like 2026-05-01T09:00:00Z")
	errMoment   = errors.New("give how long ago, like 90m or 7d, or a time with its offset, like 2026-05-01T09:00:00Z")
)

var withDays = regexp.MustCompile(`^([-+]?)([\d.]+)d(.*)$`)

// Duration reads what time.ParseDuration does, in any letter case and with any spaces, and days before it: 1d 12h.
func Duration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(tidy(text), " ", "")
	sign, days, rest := "", "0", text
	if parts := withDays.FindStringSubmatch(text); parts != nil {
		sign, days, rest = parts[1], parts[2], cmp.Or(parts[3], "0")
	}
	asHours, daysErr := time.ParseDuration(days + "h")
	span, restErr := time.ParseDuration(rest)
	switch {
	case daysErr != nil || restErr != nil:
		return 0, errDuration
	case rest == text:
		return span, nil
	case span < 0 || asHours > (math.MaxInt64-span)/24:
		return 0, errDuration
	case sign == "-":
		return -(24*asHours + span), nil
	}
	return 24*asHours + span, nil
}

// Seconds reads a Duration of whole seconds, from 0 up.
func Seconds(text string) (uint32, error) {
	span, err := Duration(text)
	if err != nil || span < 0 || span%time.Second != 0 || span/time.Second > math.MaxUint32 {
		return 0, errSeconds
	}
	return uint32(span / time.Second), nil
}

// offsetSpacing joins a time of day to its offset, as logs often set them apart. A URL makes a space of a plus.
var offsetSpacing = strings.NewReplacer(" +", "+", " -", "-", " ", "+")

// Time reads RFC 3339, and the forms near it that logs have. It refuses a time of day with no offset,
// which two machines might take for different moments.
func Time(text string) (time.Time, error) {
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return moment, nil // at once, as files of events have one on each line
	}
	text = strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " UTC", "Z", 1)
	date, clock, _ := strings.Cut(strings.Replace(text, "T", " ", 1), " ")
	stamp := date + "T" + offsetSpacing.Replace(clock)
	for _, layout := range []string{"15:04:05Z07:00", "15:04Z07:00", "15:04:05Z0700", "15:04Z0700", "15:04:05Z07"} {
		if moment, err := time.Parse(time.DateOnly+"T"+layout, stamp); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, errTime
}

// TimeOrAgo reads a Time, or how long before now: 90m, -90m or 90m ago.
func TimeOrAgo(text string, now time.Time) (time.Time, error) {
	if moment, err := Time(text); err == nil {
		return moment, nil
	}
	ago, err := Duration(strings.TrimSuffix(strings.TrimPrefix(tidy(text), "-"), "ago"))
	if err != nil || ago < 0 {
		return time.Time{}, errMoment
	}
	return now.Add(-ago), nil
}
