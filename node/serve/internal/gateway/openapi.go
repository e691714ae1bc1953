package gateway

import (
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// An object is a part of an OpenAPI document.
type object = map[string]any

// OpenAPI describes the calls, in version 3.1 of that format.
func (a API) OpenAPI() ([]byte, error) {
	paths, schemas := object{}, schemas{}
	for _, c := range a {
		verb, operation := schemas.operation(c)
		paths["/api/v1/"+c.Path] = object{verb: operation}
	}
	return json.MarshalIndent(object{
		"openapi": "3.1.0",
		"info": object{
			"title": "Treeline", "version": "1",
			"description": "The .proto files explain each field, and docs/reference/json.md the form of answers.",
		},
		"servers":  []object{{"url": "http://127.0.0.1:7402"}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas": schemas, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}, "", "  ")
}

// schemas holds those of the messages that have been met, by name.
type schemas object

func (s schemas) operation(c Call) (verb string, operation object) {
	mediaType, returns := "application/json", "The response"
	if c.Stream != nil {
		mediaType, returns = "application/x-ndjson", "One response a line. A line with an error ends them"
	}
	text := object{"text/plain": object{"schema": object{"type": "string"}}}
	operation = object{
		"operationId": strings.ReplaceAll(strings.TrimPrefix(c.Method, "/treeline.v1."), "/", ""),
		"summary":     fmt.Sprintf("As %s over gRPC. %s", c.Method, c.Needs),
		"responses": object{
			"200":     object{"description": returns, "content": object{mediaType: object{"schema": s.message(c.Response)}}},
			"default": object{"description": "One line that names the cause", "content": text},
		},
	}
	request := c.NewRequest().ProtoReflect().Descriptor()
	if c.Changes {
		body := object{"application/json": object{"schema": s.fieldsOf(request, true)}}
		operation["requestBody"] = object{"required": true, "content": body}
		return "post", operation
	}
	parameters := []object{}
	add := func(name protoreflect.Name, schema object) {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": schema})
	}
	for i := range request.Fields().Len() {
		field := request.Fields().Get(i)
		if c.Method == treelinev1.Treeline_Watch_FullMethodName && field.Name() == "metric" {
			add("metric", object{"type": "array", "items": s.field(field, true), "maxItems": MaxWatched})
			add("events", object{"type": "boolean"})
		} else {
			add(field.Name(), s.field(field, true))
		}
	}
	operation["parameters"] = parameters
	return "get", operation
}

// ownForms are the messages that responses do not give field by field.
var ownForms = map[protoreflect.Name]string{
	"Answer":      "An answer: its coverage, its values as ranges by name and, if it has keys, its top and floor",
	"FlowAnswer":  "The answer to a question",
	"AskResponse": "The answer to a question or, before that, its progress",
	"Event":       "An event's type and time, and then its fields by name",
}

// message gives a reference to the schema of a response, or of a part of one.
func (s schemas) message(m protoreflect.MessageDescriptor) object {
	name := strings.TrimPrefix(string(m.FullName()), "treeline.v1.")
	if description, found := ownForms[m.Name()]; found {
		s[name] = object{"type": "object", "description": description}
	} else if _, met := s[name]; !met {
		s[name] = nil // some hold themselves
		s[name] = s.fieldsOf(m, false)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

// fieldsOf spells a request out, since that is protobuf's own JSON and may differ from a response.
func (s schemas) fieldsOf(m protoreflect.MessageDescriptor, inRequest bool) object {
	properties := object{}
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		properties[string(field.Name())] = s.field(field, inRequest)
	}
	return object{"type": "object", "properties": properties}
}

func (s schemas) field(field protoreflect.FieldDescriptor, inRequest bool) object {
	switch {
	case field.IsMap():
		return object{"type": "object", "additionalProperties": s.value(field.MapValue(), inRequest)}
	case field.IsList():
		return object{"type": "array", "items": s.value(field, inRequest)}
	}
	// An unbounded number is null too, and so is a hash of nothing.
	mayLack := field.HasPresence() || field.Kind() == protoreflect.DoubleKind || field.Kind() == protoreflect.Fixed64Kind
	if mayLack && !inRequest {
		return object{"anyOf": []object{s.value(field, false), {"type": "null"}}}
	}
	return s.value(field, inRequest)
}

func (s schemas) value(field protoreflect.FieldDescriptor, inRequest bool) object {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return object{"type": "boolean"}
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.Fixed64Kind:
		return object{"type": "string"}
	case protoreflect.DoubleKind, protoreflect.FloatKind:
		return object{"type": "number"}
	case protoreflect.MessageKind:
	default:
		return object{"type": "integer"}
	}
	switch m := field.Message(); {
	case m.FullName() == "google.protobuf.Timestamp":
		return object{"type": "string", "format": "date-time"}
	case inRequest:
		return s.fieldsOf(m, true)
	default:
		return s.message(m)
	}
}
