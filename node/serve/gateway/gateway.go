// Package gateway serves a node's read-only calls as JSON over HTTP.
//
// A URL's parameters are the fields of the call's request, and the response is
// what the command of the same name prints with --json. A failure is an HTTP
// status and one line of text.
package gateway

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// stallTimeout is how long a client may leave a response, or a line of one, untaken.
const stallTimeout = 30 * time.Second

// A Service answers in the name of the caller that a context bears. Its errors
// are gRPC statuses.
type Service interface {
	Query(context.Context, *treelinev1.QueryRequest) (*treelinev1.Answer, error)
	Sites(context.Context, *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error)
	Tree(context.Context, *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error)
	Status(context.Context, *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error)
	History(context.Context, *treelinev1.HistoryRequest) (*treelinev1.HistoryResponse, error)
	Alerts(context.Context, *treelinev1.ListAlertsRequest) (*treelinev1.ListAlertsResponse, error)
	ListMetrics(context.Context, *treelinev1.ListRequest) (*treelinev1.ListResponse, error)
	ShowMetric(context.Context, *treelinev1.ShowRequest) (*treelinev1.Metric, error)
	Rules(context.Context, *treelinev1.ListRulesRequest) (*treelinev1.ListRulesResponse, error)
	// Watch calls send with each answer, until either fails.
	Watch(ctx context.Context, request *treelinev1.QueryRequest, send func(*treelinev1.Answer) error) error
	// WatchEvents calls send with what each file of rules derives at each tick, until either fails.
	WatchEvents(ctx context.Context, request *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error) error
}

// Handler serves the paths under /api/.
func Handler(service Service) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/query", unary(service.Query))
	mux.Handle("GET /api/v1/sites", unary(service.Sites))
	mux.Handle("GET /api/v1/tree", unary(service.Tree))
	mux.Handle("GET /api/v1/status", unary(service.Status))
	mux.Handle("GET /api/v1/history", unary(service.History))
	mux.Handle("GET /api/v1/alerts", unary(service.Alerts))
	mux.Handle("GET /api/v1/metric/list", unary(service.ListMetrics))
	mux.Handle("GET /api/v1/metric/show", unary(service.ShowMetric))
	mux.Handle("GET /api/v1/rules/list", unary(service.Rules))
	mux.Handle("GET /api/v1/rules/watch", streaming(service, eventSources))
	mux.Handle("GET /api/v1/watch", streaming(service, answerSources))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		const calls = "query, watch, history, alerts, sites, tree, status, metric/list, metric/show, rules/list and rules/watch"
		http.Error(w, "unknown call; under /api/v1/ are "+calls, http.StatusNotFound)
	})
	return mux
}

func unary[Request any, Response proto.Message](call func(context.Context, *Request) (Response, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := new(Request)
		parameters, err := Parameters(r)
		if err == nil {
			err = fill(any(request).(proto.Message), parameters)
		}
		var response Response
		if err == nil {
			// The wait for a worker and a tick must not use up the time to write.
			_ = setDeadline(w, time.Time{}) // the write fails too
			response, err = call(r.Context(), request)
			_ = setDeadline(w, time.Now().Add(stallTimeout))
		}
		if err != nil {
			Fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.JSON(response)) // the client has gone
	}
}

// setDeadline replaces the server's write timeout.
func setDeadline(w http.ResponseWriter, t time.Time) error {
	return http.NewResponseController(w).SetWriteDeadline(t)
}

var httpStatus = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
	codes.Canceled:           http.StatusServiceUnavailable,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
}

// Fail responds with the HTTP form of a gRPC status.
func Fail(w http.ResponseWriter, err error) {
	failure := status.Convert(err)
	for _, detail := range failure.Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(retry.GetRetryDelay().AsDuration().Seconds()))))
		}
	}
	code, known := httpStatus[failure.Code()]
	if !known {
		code = http.StatusInternalServerError
	}
	http.Error(w, failure.Message(), code)
}
