package registry

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// A Format is the version of a kind's entries. It rises when a field or the rule
// language changes its meaning, so that older nodes leave the entry alone.
//
// Every entry begins with its format, in one of two layouts that released nodes read:
//
//	{"format":1,...}  fields, in JSON
//	1 ...             text, as it is, since escaping would take from the room that a file has
type Format int

// Seal writes the entry of a struct, which must have a field that is never left out.
func (f Format) Seal(fields any) (string, error) {
	var object strings.Builder
	encoder := json.NewEncoder(&object) // it also takes out protojson's random spaces
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return "", err
	}
	return fmt.Sprintf(`{"format":%d,%s`, f, strings.TrimPrefix(object.String(), "{")), nil
}

// Open reads what Seal wrote. Its error repeats none of the entry, which may hold a credential.
func (f Format) Open(entry string, fields any) error {
	var stamp struct {
		Format Format `json:"format"`
	}
	err := json.Unmarshal([]byte(entry), &stamp)
	if err != nil || stamp.Format != f || json.Unmarshal([]byte(entry), fields) != nil {
		return f.unreadable(stamp.Format)
	}
	return nil
}

// SealText writes the entry of a text.
func (f Format) SealText(text string) string { return fmt.Sprintf("%d %s", f, text) }

// OpenText reads what SealText wrote.
func (f Format) OpenText(entry string) (string, error) {
	stamp, text, _ := strings.Cut(entry, " ")
	found, _ := strconv.Atoi(stamp) // what is no number is of format 0
	if Format(found) != f {
		return "", f.unreadable(Format(found))
	}
	return text, nil
}

func (f Format) unreadable(found Format) error {
	return fmt.Errorf("it is stored in format %d, and this node reads only sound entries of format %d; "+
		"a later version may have written it, so upgrade the node", found, f)
}

// A Message is a field of an entry that holds one of the API's messages. An entry does
// not open if that has a field which this node does not know. To open one, set the
// message to an empty one first.
type Message struct{ proto.Message }

// MarshalJSON names the fields as the .proto files do.
func (m Message) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(m.Message)
}

// UnmarshalJSON fills the message that m holds.
func (m *Message) UnmarshalJSON(data []byte) error { return protojson.Unmarshal(data, m.Message) }
