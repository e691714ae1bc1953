// Package gateway serves a node's calls as JSON over HTTP.
//
// A read is a GET, whose parameters are the fields of the call's request. A change is a POST
// of the request in JSON. The response is what the command of the same name prints with
// --json. A failure is an HTTP status and one line of text.
package gateway

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// stallTimeout is how long a client may leave a response, or a line of one, untaken.
const stallTimeout = 30 * time.Second

// A Call answers in the name of the caller that a context bears. Its errors are gRPC
// statuses, and its responses may be shared.
type Call struct {
	Method     string // gRPC's full name
	Path       string // under /api/v1/
	Changes    bool   // it does more than answer
	Needs      string // in words, the credential that it takes
	NewRequest func() proto.Message
	Response   protoreflect.MessageDescriptor
	// Just one of these is set. Stream calls send with each response, until either fails.
	Unary  func(ctx context.Context, request proto.Message) (proto.Message, error)
	Stream func(ctx context.Context, request proto.Message, send func(proto.Message) error) error
}

// An API is the calls that are served over HTTP.
type API []Call

// Find returns the call of a method, which must be among them.
func (a API) Find(method string) Call {
	return a[slices.IndexFunc(a, func(c Call) bool { return c.Method == method })]
}

// Handler serves the paths under /api/.
func Handler(calls API) http.Handler {
	mux := http.NewServeMux()
	var paths []string
	for _, c := range calls {
		verb := http.MethodGet
		if c.Changes {
			verb = http.MethodPost
		}
		mux.Handle(verb+" /api/v1/"+c.Path, calls.handler(c))
		mux.HandleFunc("/api/v1/"+c.Path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", verb)
			http.Error(w, "this call takes a "+verb, http.StatusMethodNotAllowed)
		})
		paths = append(paths, c.Path)
	}
	mux.HandleFunc("GET /api/v1/openapi.json", calls.serveOpenAPI)
	unknown := "unknown call; under /api/v1/ are " + strings.Join(paths, ", ") + " and openapi.json"
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, unknown, http.StatusNotFound) })
	return mux
}

func (a API) serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	document, err := a.OpenAPI()
	if err != nil {
		Fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(document) // the client has gone
}

func (a API) handler(c Call) http.Handler {
	switch {
	case c.Unary != nil:
		return http.HandlerFunc(c.serveUnary)
	case c.Method == treelinev1.Treeline_Watch_FullMethodName:
		return streaming(a.answerSources)
	}
	return streaming(c.oneSource)
}

func (c Call) serveUnary(w http.ResponseWriter, r *http.Request) {
	request := c.NewRequest()
	read := readParameters
	if c.Changes {
		read = readBody
	}
	if err := read(r, request); err != nil {
		Fail(w, err)
		return
	}
	// The wait for a worker and a tick must not use up the time to write.
	_ = setDeadline(w, time.Time{}) // the write fails too
	response, err := c.Unary(r.Context(), request)
	_ = setDeadline(w, time.Now().Add(stallTimeout))
	if err != nil {
		Fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(api.JSON(response)) // the client has gone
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
