package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// JSON returns what encoding/json needs to write a message as the commands print
// it. Unlike protobuf's own JSON, counts are numbers and what is absent or
// unbounded is null.
func JSON(m proto.Message) any {
	switch m := m.(type) {
	case *timestamppb.Timestamp:
		return m.AsTime()
	case *treelinev1.Event:
		return eventJSON(m)
	case *treelinev1.Answer:
		return answerJSON(m)
	}
	var fields object
	message := m.ProtoReflect()
	descriptors := message.Descriptor().Fields()
	for i := range descriptors.Len() {
		field := descriptors.Get(i)
		var value any
		switch {
		case field.IsList():
			list := message.Get(field).List()
			items := make([]any, list.Len())
			for j := range items {
				items[j] = fieldJSON(field, list.Get(j))
			}
			value = items
		case !field.HasPresence() || message.Has(field):
			value = fieldJSON(field, message.Get(field))
		}
		fields = append(fields, member{string(field.Name()), value})
	}
	return fields
}

func fieldJSON(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	if field.Message() != nil {
		return JSON(value.Message().Interface())
	}
	switch kind := field.Kind(); {
	case kind == protoreflect.Fixed64Kind:
		return hashJSON(value.Uint())
	case kind == protoreflect.DoubleKind && math.IsInf(value.Float(), 0):
		return nil
	}
	return value.Interface()
}

// hashJSON gives text, since many readers of JSON would round so large a number.
func hashJSON(hash uint64) any {
	if hash == 0 {
		return nil
	}
	return fmt.Sprintf("%016x", hash)
}

func valuesJSON(values []*treelinev1.Value) (named object) {
	for _, v := range values {
		var bounds any
		if v.GetRange() != nil {
			bounds = JSON(v.GetRange())
		}
		named = append(named, member{v.GetName(), bounds})
	}
	return named
}

// units has the unit of each value, by its name.
type units map[string]*string

func unitsJSON(a *treelinev1.Answer) units {
	named := units{}
	for _, v := range Columns(a) {
		named[v.GetName()] = nil
		if v.GetUnit() != "" {
			named[v.GetName()] = &v.Unit
		}
	}
	return named
}

// answerJSON puts the values under their names, and gives only keyed metrics a
// top and a floor. It returns a struct, because encoding/json scans again all that
// a MarshalJSON gives it, and the top keys are most of what a replay prints.
func answerJSON(a *treelinev1.Answer) any {
	type answer struct {
		Metric   string   `json:"metric"`
		Zone     string   `json:"zone"`
		Time     any      `json:"time"`
		Window   any      `json:"window_s"`
		Host     *string  `json:"host"`
		Coverage any      `json:"coverage"`
		Within   bool     `json:"within_tolerance"`
		Spec     any      `json:"spec_hash"`
		Units    units    `json:"units"`
		Values   object   `json:"values"`
		Parts    []any    `json:"parts,omitempty"`
		ByKey    []object `json:"distributions,omitempty"`
	}
	fields := answer{
		a.GetMetric(), a.GetZone(), JSON(a.GetTime()), a.GetWindowS(), a.Host, JSON(a.GetCoverage()), a.GetWithinTolerance(),
		hashJSON(a.GetSpecHash()), unitsJSON(a), valuesJSON(a.GetValues()), nil, nil,
	}
	for _, d := range a.GetDistributions() {
		fields.ByKey = append(fields.ByKey, object{{"key", d.GetKey()}, {"values", valuesJSON(d.GetValues())}})
	}
	for _, part := range a.GetParts() {
		fields.Parts = append(fields.Parts, answerJSON(part))
	}
	if !a.GetKeyed() {
		return fields
	}
	type key struct {
		Key string `json:"key"`
		Lo  uint64 `json:"lo"`
		Hi  uint64 `json:"hi"`
	}
	top := make([]key, len(a.GetTop()))
	for i, k := range a.GetTop() {
		top[i] = key{k.GetKey(), k.GetLo(), k.GetHi()}
	}
	return struct {
		answer
		Top   []key   `json:"top"`
		Floor *uint64 `json:"floor"`
	}{fields, top, a.Floor}
}

// An object is a JSON object whose members keep their order.
type object []member

type member struct {
	name  string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	text := bytes.NewBufferString("{")
	encoder := json.NewEncoder(text)
	encoder.SetEscapeHTML(false) // the caller's encoder decides
	for i, m := range o {
		if i > 0 {
			text.WriteByte(',')
		}
		if err := encoder.Encode(m.name); err != nil {
			return nil, err
		}
		text.WriteByte(':')
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	text.WriteByte('}')
	return text.Bytes(), nil
}
