package gateway

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Parameters is URL.Query, except that it refuses what that would skip in silence.
func Parameters(r *http.Request) (url.Values, error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, BadRequest("bad URL: %v; write it like ?metric=traffic&zone=jp", err)
	}
	return parameters, nil
}

func readParameters(r *http.Request, request proto.Message) error {
	parameters, err := Parameters(r)
	if err != nil {
		return err
	}
	return fill(request, parameters)
}

// maxBody is the most bytes of a change, as over gRPC.
const maxBody = 4 << 20

// readBody insists on the type of JSON, which no form on another web site can send.
func readBody(r *http.Request, request proto.Message) error {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return BadRequest(`a change is a body of JSON; send "Content-Type: application/json"`)
	}
	if r.URL.RawQuery != "" {
		return BadRequest("a change takes no parameters; put them in its body")
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if err != nil {
		return BadRequest("cannot read the body, which may have up to %d MiB: %v", maxBody>>20, err)
	}
	if err := protojson.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), request); err != nil {
		return BadRequest("bad body: %.200v; /api/v1/openapi.json describes it", err)
	}
	return nil
}

// fill sets a request's fields from the parameters of the same names.
func fill(request proto.Message, parameters url.Values) error {
	message := request.ProtoReflect()
	fields := message.Descriptor().Fields()
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		field := fields.ByName(protoreflect.Name(name))
		if field == nil {
			var names []string
			for i := range fields.Len() {
				names = append(names, string(fields.Get(i).Name()))
			}
			return BadRequest("unknown parameter %.32q; this call takes %s", name, cmp.Or(strings.Join(names, ", "), "none"))
		}
		if len(parameters[name]) > 1 && !field.IsList() {
			return BadRequest("%s is given %d times; give it once", name, len(parameters[name]))
		}
		for _, text := range parameters[name] {
			switch value, err := parse(field, text); {
			case err != nil:
				return err
			case field.IsList():
				message.Mutable(field).List().Append(value)
			default:
				message.Set(field, value)
			}
		}
	}
	return nil
}

func parse(field protoreflect.FieldDescriptor, text string) (value protoreflect.Value, err error) {
	var valid bool
	var want string
	switch field.Kind() {
	case protoreflect.StringKind:
		value, valid, want = protoreflect.ValueOfString(text), utf8.ValidString(text), "text in UTF-8"
	case protoreflect.Uint32Kind:
		number, err := strconv.ParseUint(text, 10, 32)
		value, valid, want = protoreflect.ValueOfUint32(uint32(number)), err == nil, "a whole number, 0 or more"
	case protoreflect.BoolKind:
		truth, err := strconv.ParseBool(text)
		value, valid, want = protoreflect.ValueOfBool(truth), err == nil, "true or false"
	default:
		want = "it over gRPC"
	}
	if !valid {
		return value, BadRequest("bad %s %.32q; give %s", field.Name(), text, want)
	}
	return value, nil
}

// BadRequest is an error that Fail reports as the client's own mistake.
func BadRequest(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
