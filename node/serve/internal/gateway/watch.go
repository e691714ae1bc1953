package gateway

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// MaxWatched is the most metrics of one stream. A stream takes several, and events
// too, because a browser opens only six connections to a node.
const MaxWatched = 16

// A source is one watch, whose responses are lines of a stream.
type source struct {
	call    Call
	request proto.Message
}

// streaming merges the sources that a URL names into one response, which ends with the first of them.
func streaming(sourcesOf func(url.Values) ([]source, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var sources []source
		parameters, err := Parameters(r)
		if err == nil {
			sources, err = sourcesOf(parameters)
		}
		if err != nil {
			Fail(w, err)
			return
		}
		if r.Method == http.MethodHead {
			return // it could never be sent a line, and so would never end
		}
		out := &stream{w: w}
		_ = setDeadline(w, time.Time{}) // the first write fails too
		watches, ctx := errgroup.WithContext(r.Context())
		send := func(response proto.Message) error { return out.line(api.JSON(response)) }
		for _, s := range sources {
			watches.Go(func() error { return s.call.Stream(ctx, s.request, send) })
		}
		out.end(watches.Wait())
	}
}

// answerSources gives one source for each metric, and one for the zone's events if they are wanted.
func (a API) answerSources(parameters url.Values) (sources []source, err error) {
	metrics := slices.Compact(slices.Sorted(slices.Values(parameters["metric"])))
	if len(metrics) == 0 || len(metrics) > MaxWatched {
		return nil, BadRequest("a watch takes from 1 to %d metrics, like ?metric=traffic&metric=rtt", MaxWatched)
	}
	if parameters.Has("events") {
		wanted, err := strconv.ParseBool(parameters.Get("events"))
		if err != nil || len(parameters["events"]) > 1 {
			return nil, BadRequest("bad events %.32q; give true or false, once", parameters.Get("events"))
		}
		parameters.Del("events")
		if wanted {
			request := &treelinev1.WatchEventsRequest{Zone: parameters.Get("zone"), Recent: true}
			sources = append(sources, source{a.Find(treelinev1.Rules_Watch_FullMethodName), request})
		}
	}
	for _, metric := range metrics {
		parameters.Set("metric", metric)
		request := &treelinev1.QueryRequest{}
		if err := fill(request, parameters); err != nil {
			return nil, err
		}
		sources = append(sources, source{a.Find(treelinev1.Treeline_Watch_FullMethodName), request})
	}
	return sources, nil
}

func (c Call) oneSource(parameters url.Values) ([]source, error) {
	request := c.NewRequest()
	return []source{{c, request}}, fill(request, parameters)
}

// A stream is a response of JSON lines, which outlasts the server's write timeout.
type stream struct {
	mu    sync.Mutex
	w     http.ResponseWriter
	begun bool
}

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

// end says why there are no more lines: by the status, if that is still unsent.
func (s *stream) end(err error) {
	if !s.begun {
		Fail(s.w, err)
		return
	}
	_ = s.line(map[string]string{"error": status.Convert(err).Message()}) // the reader may be what has failed
}
