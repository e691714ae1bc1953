package event

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// MarshalJSON writes one flat object: the type, the time in seconds, and the
// fields in order. An absent field is null, but an absent place is left out.
func (e *Event) MarshalJSON() ([]byte, error) {
	// The names of types and fields are words, which need no escapes.
	b := fmt.Appendf(nil, `{"type":"%s","time":%s`, e.Type.Name, e.Time.Decimal())
	for i, v := range e.Fields {
		if i == e.Type.Place && v.kind == Null {
			continue
		}
		value, err := json.Marshal(v.Any())
		if err != nil {
			return nil, err
		}
		b = fmt.Appendf(b, `,"%s":%s`, e.Type.Fields[i].Name, value)
	}
	return append(b, '}'), nil
}

// Parse reads an input event from a JSON object. An object that has only a time
// gives an Event with no Type, which says that time has moved on.
func Parse(types []*Type, line []byte) (Event, error) {
	fields, err := Object(line)
	if err != nil {
		return Event{}, err
	}
	name, named := fields["type"].(string)
	if fields["time"] == nil {
		return Event{}, errors.New(`"time" is missing; give it in seconds, as in "time": 60`)
	}
	at, err := ParseTime(fmt.Sprint(fields["time"]))
	if err != nil {
		return Event{}, err
	}
	delete(fields, "time")
	if len(fields) == 0 {
		return Event{Time: at}, nil
	}
	if !named {
		return Event{}, errors.New(`"type" must name the event, as in "type": "Login"`)
	}
	t, err := findType(types, name)
	if err != nil {
		return Event{}, err
	}
	delete(fields, "type")
	return t.FromMap(at, fields)
}

// Object reads a flat JSON object, with its names in lower case and its numbers exact.
func Object(line []byte) (map[string]any, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("it is not UTF-8; save the events in that encoding")
	}
	// The loop below finds duplicate names, as the decoder would miss those that differ in letter case.
	d := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowDuplicateNames(true))
	if open, _ := d.ReadToken(); open.Kind() != '{' {
		return nil, errors.New(`it is not a JSON object; write one on each line, as in {"type": "Login", "time": 60}`)
	}
	fields := map[string]any{}
	for {
		key, err := d.ReadToken()
		if err != nil {
			return nil, badJSON(err)
		} else if key.Kind() == '}' {
			break
		}
		name := strings.ToLower(key.String())
		if _, twice := fields[name]; twice {
			return nil, givenTwice(name)
		}
		if fields[name], err = readScalar(d, name); err != nil {
			return nil, err
		}
	}
	if len(bytes.TrimSpace(line[d.InputOffset():])) > 0 {
		return nil, errors.New("something follows the object; write one on each line, with no comma after it")
	}
	return fields, nil
}

func readScalar(d *jsontext.Decoder, name string) (any, error) {
	value, err := d.ReadToken()
	if err != nil {
		return nil, badJSON(err)
	}
	switch value.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return value.Bool(), nil
	case '"':
		return value.String(), nil
	case '0':
		return json.Number(value.String()), nil
	}
	return nil, fmt.Errorf("%.64q is a list or an object; give a number, a text, true, false or null", name)
}

func badJSON(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the object does not end; write each on one line, as jq -c does")
	}
	return fmt.Errorf("it is not valid JSON: %w", cmp.Or(errors.Unwrap(err), err)) // without the library's name
}

// findType looks a type up by its name in any letter case.
func findType(types []*Type, name string) (*Type, error) {
	if i := slices.IndexFunc(types, func(t *Type) bool { return strings.EqualFold(t.Name, name) }); i >= 0 {
		return types[i], nil
	}
	var names []string
	for _, t := range types {
		names = append(names, t.Name)
	}
	return nil, fmt.Errorf("unknown type %.64q; %s", name, spelling.SuggestAnyCase(name, names))
}
