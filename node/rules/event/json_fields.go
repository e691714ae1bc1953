package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
)

// FromMap returns an input event with the fields that Values reads.
func (t *Type) FromMap(at Time, fields map[string]any) (Event, error) {
	if t.Origin == Derived {
		return Event{}, fmt.Errorf("%s is derived by rules, so it cannot be an input; give the events that they read", t.Name)
	}
	if at < 0 || at > MaxTime {
		return Event{}, errTimeRange
	}
	values, err := t.Values(fields)
	if err != nil {
		return Event{}, err
	}
	return t.New(at, values), nil
}

// Values puts fields, named in any letter case, in the type's order. Each is a
// json.Number, a float64, an int64, a string, a bool or nil. One that is missing is absent.
func (t *Type) Values(fields map[string]any) ([]Value, error) {
	values, given := make([]Value, len(t.Fields)), make([]bool, len(t.Fields))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		i := t.Field(strings.ToLower(name))
		if i < 0 {
			return nil, t.unknownField(name)
		}
		if given[i] {
			return nil, givenTwice(t.Fields[i].Name)
		}
		v, err := valueOf(t.Fields[i].Kind, fields[name])
		if err == nil && i == t.Place && v.kind == Text {
			v, err = tidyPlace(t.Fields[i].Name, v.text)
		}
		if err != nil {
			return nil, fmt.Errorf("field %q of %s: %w", t.Fields[i].Name, t.Name, err)
		}
		values[i], given[i] = v, true
	}
	return values, nil
}

func (t *Type) unknownField(name string) error {
	return fmt.Errorf("%s has no field %.64q; %s", t.Name, name, spelling.SuggestAnyCase(name, t.FieldNames()))
}

func givenTwice(name string) error { return fmt.Errorf("%.64q is given twice; remove one", name) }

func tidyPlace(field, name string) (Value, error) {
	if field == "zone" {
		zone, err := dht.ParseZone(name)
		return TextOf(string(zone)), err
	}
	site, err := dht.ParseSite(name)
	return TextOf(string(site)), err
}

func valueOf(kind Kind, given any) (Value, error) {
	switch v := given.(type) {
	case nil:
		return Value{}, nil
	case int64:
		return valueOf(kind, json.Number(strconv.FormatInt(v, 10)))
	case float64:
		if v == math.Trunc(v) {
			return valueOf(kind, json.Number(strconv.FormatFloat(v, 'f', 0, 64))) // with every digit
		}
		return valueOf(kind, json.Number(strconv.FormatFloat(v, 'g', -1, 64)))
	case json.Number:
		if kind == Int {
			return intOf(v)
		}
		if kind == Float {
			return floatOf(v)
		}
	case bool:
		if kind == Bool {
			return BoolOf(v), nil
		}
	case string:
		if kind == Text {
			return textOf(v)
		}
		given = strconv.Quote(v)
	}
	wanted := map[Kind]string{
		Int:   "a whole number, with no quotes",
		Float: "a number, with no quotes",
		Text:  "a text, in quotes",
		Bool:  "true or false, with no quotes",
	}
	return Value{}, fmt.Errorf("it cannot be %.64s; give %s", fmt.Sprint(given), wanted[kind])
}

func textOf(s string) (Value, error) {
	switch {
	case len(s) > MaxText:
		return Value{}, fmt.Errorf("it has %d bytes; shorten it to %d", len(s), MaxText)
	case !utf8.ValidString(s):
		return Value{}, errors.New("it is not UTF-8; give it in that encoding")
	}
	return TextOf(s), nil
}

func floatOf(number json.Number) (Value, error) {
	x, _ := number.Float64() // an overflow is infinite, and so absent
	if v := FloatOf(x); v.kind == Float {
		return v, nil
	}
	return Value{}, fmt.Errorf("%.64s does not fit a float; give a finite number, or null", number)
}

func intOf(number json.Number) (Value, error) {
	if n, err := number.Int64(); err == nil {
		return IntOf(n), nil
	}
	switch x := exactly(number); {
	case x != nil && !x.IsInt():
		return Value{}, fmt.Errorf("%.64s is not a whole number; round it, or use a field that is a float", number)
	case x != nil && x.Num().IsInt64():
		return IntOf(x.Num().Int64()), nil
	}
	return Value{}, fmt.Errorf("%.64s does not fit an int of 64 bits; use a field that is a float or a text", number)
}

// exactly is nil for a number far beyond an int, whose exponent could be costly to expand.
func exactly(number json.Number) *big.Rat {
	switch x, err := number.Float64(); {
	case err != nil || !(math.Abs(x) < 1e20):
		return nil
	case x == 0:
		return new(big.Rat)
	}
	x, _ := new(big.Rat).SetString(string(number))
	return x
}

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

var errTimeRange = errors.New("the time is outside the years 1970 to 9999; give it in seconds, not in milliseconds")

// ParseTime reads seconds, or a moment in RFC 3339, to the nearest microsecond.
func ParseTime(text string) (Time, error) {
	micros := int64(-1)
	if n, ok := plainMicros(text); ok {
		micros = n
	} else if decimal.MatchString(text) {
		if x := exactly(json.Number(text)); x != nil {
			if n, err := strconv.ParseInt(strings.Replace(x.FloatString(6), ".", "", 1), 10, 64); err == nil {
				micros = n
			}
		}
	} else if moment, err := units.Time(text); err == nil {
		micros = moment.Round(time.Microsecond).UnixMicro()
	} else {
		const forms = "seconds, such as 60.5, or a moment such as 2026-05-01T09:00:00Z"
		return 0, fmt.Errorf("%.64q is not a time; give %s", text, forms)
	}
	if micros < 0 || Time(micros) > MaxTime {
		return 0, errTimeRange
	}
	return Time(micros), nil
}

// plainMicros reads the usual form of seconds, which needs no rounding and so no big numbers.
func plainMicros(text string) (int64, bool) {
	const zeros = "000000"
	whole, fraction, _ := strings.Cut(text, ".")
	if whole == "" || len(fraction) > len(zeros) {
		return 0, false
	}
	n, err := strconv.ParseUint(whole+fraction+zeros[len(fraction):], 10, 63)
	return int64(n), err == nil
}

// Decimal writes a time, which is not negative, as its exact number of seconds.
func (t Time) Decimal() string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%06d", t/Second, t%Second), "0"), ".")
}
