package api

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"google.golang.org/grpc"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// MaxEvents is the most events in one call of RecordEvents.
const MaxEvents = 10_000

// ApplyRules adds or replaces files of rules, on every node.
func (c *Client) ApplyRules(
	ctx context.Context, request *treelinev1.ApplyRulesRequest,
) (*treelinev1.ApplyRulesResponse, error) {
	return call[treelinev1.ApplyRulesResponse](ctx, c, treelinev1.Rules_Apply_FullMethodName, request)
}

// ListRules gives every file of rules, and how it stands at the node.
func (c *Client) ListRules(
	ctx context.Context, request *treelinev1.ListRulesRequest,
) (*treelinev1.ListRulesResponse, error) {
	return call[treelinev1.ListRulesResponse](ctx, c, treelinev1.Rules_List_FullMethodName, request)
}

// DeleteRules removes a file of rules from every node.
func (c *Client) DeleteRules(
	ctx context.Context, request *treelinev1.DeleteRulesRequest,
) (*treelinev1.DeleteResponse, error) {
	return call[treelinev1.DeleteResponse](ctx, c, treelinev1.Rules_Delete_FullMethodName, request)
}

// RecordEvents hands events to the rules of the node's site. While the site is full
// it tries again, until ctx is done.
func (c *Client) RecordEvents(
	ctx context.Context, request *treelinev1.RecordEventsRequest,
) (*treelinev1.RecordEventsResponse, error) {
	return callWhenFree[treelinev1.RecordEventsResponse](ctx, c, treelinev1.Rules_Record_FullMethodName, request)
}

// WatchEvents yields what each file of rules derives at each tick. It ends with one
// error, which is the context's if that is done.
func (c *Client) WatchEvents(
	ctx context.Context, request *treelinev1.WatchEventsRequest,
) iter.Seq2[*treelinev1.EventTick, error] {
	progress := cursors{}
	open := func(ctx context.Context, conn *connection) (grpc.ServerStreamingClient[treelinev1.EventTick], error) {
		progress.reopen()
		return treelinev1.NewRulesClient(conn).Watch(ctx, request)
	}
	return follow(ctx, c, open, progress.advance)
}

// NewField takes an int64, a float64, a string or a bool. Any other value is absent.
func NewField(name string, value any) *treelinev1.Field {
	f := &treelinev1.Field{Name: name}
	switch v := value.(type) {
	case int64:
		f.Value = &treelinev1.Field_Int{Int: v}
	case float64:
		f.Value = &treelinev1.Field_Float{Float: v}
	case string:
		f.Value = &treelinev1.Field_Text{Text: v}
	case bool:
		f.Value = &treelinev1.Field_Bool{Bool: v}
	}
	return f
}

// FieldValue undoes NewField. It is nil for an absent value.
func FieldValue(f *treelinev1.Field) any {
	switch v := f.GetValue().(type) {
	case *treelinev1.Field_Int:
		return v.Int
	case *treelinev1.Field_Float:
		return v.Float
	case *treelinev1.Field_Text:
		return v.Text
	case *treelinev1.Field_Bool:
		return v.Bool
	}
	return nil
}

// eventJSON is flat, with the time in seconds, as rules are run and tested on it.
func eventJSON(e *treelinev1.Event) object {
	seconds := fmt.Sprintf("%d.%06d", e.GetTime().GetSeconds(), e.GetTime().GetNanos()/1000)
	seconds = strings.TrimSuffix(strings.TrimRight(seconds, "0"), ".")
	fields := object{{"type", e.GetType()}, {"time", json.Number(seconds)}}
	for _, f := range e.GetFields() {
		fields = append(fields, member{f.GetName(), FieldValue(f)})
	}
	return fields
}
