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
	case *treelinev1.FlowAnswer:
		return flowAnswerJSON(m)
	case *treelinev1.AskResponse:
		return askResponseJSON(m)
	}
	return messageJSON(m)
}

func messageJSON(m proto.Message) (fields object) {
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
