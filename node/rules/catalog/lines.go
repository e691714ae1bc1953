package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/rules/event"
)

// A batch of lines stays well under gRPC's limit of 4 MiB.
const (
	batchLines = 1000
	batchBytes = 1 << 20
)

type line struct {
	number, bytes int
	event         *treelinev1.Event
	err           error
}

// SendLines reads an event from each line of JSON, and sends those that have come
// together. It first sends none, which shows whether the node takes any. A line that
// is wrong, or that the node refuses, goes to skip.
func SendLines(
	ctx context.Context, name string, r io.Reader, send func([]*treelinev1.Event) error, skip func(error),
) error {
	if err := send(nil); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	lines := make(chan line, batchLines)
	var readErr error
	go func() { // it is left behind on an interrupt, as a read cannot be cut short
		defer close(lines)
		readErr = event.EachLine(name, r, func(number int, text []byte) error {
			m, err := parseLine(text)
			select {
			case lines <- line{number, len(text), m, err}:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	refuse := func(l line, err error) { skip(fmt.Errorf("%s:%d: %w", name, l.number, err)) }
	var batch []line
	for bytes := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case l, open := <-lines:
			switch {
			case !open:
				return readErr
			case l.err != nil:
				refuse(l, l.err)
			default:
				batch, bytes = append(batch, l), bytes+l.bytes
			}
		}
		if len(lines) == 0 || len(batch) == batchLines || bytes >= batchBytes {
			if err := sendBatch(batch, send, refuse); err != nil {
				return err
			}
			batch, bytes = nil, 0
		}
	}
}

// sendBatch halves a batch that is refused, until it has found the lines at fault.
func sendBatch(batch []line, send func([]*treelinev1.Event) error, refuse func(line, error)) error {
	if len(batch) == 0 {
		return nil
	}
	var events []*treelinev1.Event
	for _, l := range batch {
		events = append(events, l.event)
	}
	switch err := send(events); {
	case status.Code(err) != codes.InvalidArgument:
		return err
	case len(batch) == 1:
		refuse(batch[0], err)
		return nil
	}
	if err := sendBatch(batch[:len(batch)/2], send, refuse); err != nil {
		return err
	}
	return sendBatch(batch[len(batch)/2:], send, refuse)
}

func parseLine(text []byte) (*treelinev1.Event, error) {
	fields, err := event.Object(text)
	if err != nil {
		return nil, err
	}
	name, named := fields["type"].(string)
	if _, timed := fields["time"]; timed {
		return nil, errTimed
	} else if !named {
		return nil, errors.New(`"type" must name the event, as in "type": "Login"`)
	}
	delete(fields, "type")
	m := &treelinev1.Event{Type: name}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		value := fields[field]
		if number, isNumber := value.(json.Number); isNumber {
			if value, err = number.Int64(); err != nil {
				value, _ = number.Float64() // the node refuses one that overflows
			}
		}
		m.Fields = append(m.Fields, api.NewField(field, value))
	}
	return m, nil
}
