package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// MaxWatched is the most metrics of one stream. A stream takes several because a
// browser opens only six connections to a node.
const MaxWatched = 16

func watch(service Service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		requests, err := watchRequests(r)
		if err != nil {
			Fail(w, err)
			return
		}
		if r.Method == http.MethodHead {
			return // it could never be sent a line, and so would never end
		}
		out := &stream{w: w}
		_ = setDeadline(w, time.Time{}) // the first write fails too
		out.end(watchAll(r.Context(), service, requests, out))
	}
}

// watchRequests gives one request for each metric that the URL names.
func watchRequests(r *http.Request) ([]*treelinev1.QueryRequest, error) {
	parameters, err := Parameters(r)
	if err != nil {
		return nil, err
	}
	metrics := slices.Compact(slices.Sorted(slices.Values(parameters["metric"])))
	if len(metrics) == 0 || len(metrics) > MaxWatched {
		return nil, badRequest("a watch takes from 1 to %d metrics, like ?metric=traffic&metric=rtt", MaxWatched)
	}
	var requests []*treelinev1.QueryRequest
	for _, metric := range metrics {
		parameters.Set("metric", metric)
		request := &treelinev1.QueryRequest{}
		if err := fill(request, parameters); err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func watchAll(ctx context.Context, service Service, requests []*treelinev1.QueryRequest, out *stream) error {
	watches, ctx := errgroup.WithContext(ctx)
	for _, request := range requests {
		watches.Go(func() error { return service.Watch(ctx, request, out.send) })
	}
	return watches.Wait()
}

// A stream is a response of JSON lines, which outlasts the server's write timeout.
type stream struct {
	mu    sync.Mutex
	w     http.ResponseWriter
	begun bool
}

func (s *stream) send(answer *treelinev1.Answer) error { return s.line(api.JSON(answer)) }

func (s *stream) line(value any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", "application/x-ndjson")
		s.w.Header().Set("X-Accel-Buffering", "no") // or nginx in front would hold lines back
	}
	return errors.Join(
		setDeadline(s.w, time.Now().Add(stallTimeout)),
		json.NewEncoder(s.w).Encode(value),
		http.NewResponseController(s.w).Flush(),
		setDeadline(s.w, time.Time{}), // HTTP/2 would enforce it while the stream only waits for a tick
	)
}

// end says why there are no more answers: by the status, if that is still unsent.
func (s *stream) end(err error) {
	if !s.begun {
		Fail(s.w, err)
		return
	}
	_ = s.line(map[string]string{"error": status.Convert(err).Message()}) // the reader may be what has failed
}
