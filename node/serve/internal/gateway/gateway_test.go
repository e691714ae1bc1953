package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/serve/internal/gateway"
	"github.com/treeline-net/treeline/node/serve/internal/gateway/gatewaytest"
)

const writeTimeout = 500 * time.Millisecond

// echo puts each request in its answer.
type echo struct{}

var echoes = gateway.API{
	gatewaytest.Unary(treelinev1.Treeline_Query_FullMethodName, "query", echo{}.Query),
	gatewaytest.Stream(treelinev1.Treeline_Watch_FullMethodName, "watch", echo{}.Watch),
	gatewaytest.Stream(treelinev1.Rules_Watch_FullMethodName, "rules/watch", echo{}.WatchEvents),
}

func (echo) Query(_ context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	if request.GetMetric() == "busy" {
		refusal, _ := status.New(codes.ResourceExhausted, "no room").WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(1200 * time.Millisecond)})
		return nil, refusal.Err()
	}
	if request.GetZone() == "vast" {
		return nil, status.Error(codes.FailedPrecondition, "name a smaller zone")
	}
	if request.GetExact() {
		<-time.After(2 * writeTimeout)
	}
	return &treelinev1.Answer{Metric: request.GetMetric(), Zone: request.GetZone(), WindowS: request.GetLimit()}, nil
}

// Watch answers once, later than the server's write timeout allows.
func (e echo) Watch(ctx context.Context, request *treelinev1.QueryRequest, send func(*treelinev1.Answer) error) error {
	answer, err := e.Query(ctx, request)
	if err != nil {
		return err
	}
	<-time.After(2 * writeTimeout)
	if err := send(answer); err != nil {
		return err
	}
	return status.Error(codes.Unavailable, "that is all")
}

func (echo) WatchEvents(_ context.Context, request *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error) error {
	if request.GetRules() == "gone" {
		return status.Error(codes.NotFound, "unknown rules")
	}
	return send(&treelinev1.EventTick{Rules: fmt.Sprint(request.GetTypes(), request.GetRecent()), Zone: request.GetZone()})
}

func TestRequestsAndFailures(t *testing.T) {
	tooMany := ""
	for i := range gateway.MaxWatched + 1 {
		tooMany += fmt.Sprint("&metric=m", i)
	}
	for url, want := range map[string]string{
		"query?metric=rtt&zone=jp%2Fa&limit=7": `200 {"metric":"rtt","zone":"jp/a","time":"1970-01-01T00:00:00Z","window_s":7,"host":null`,
		"query?metric=busy":                    "429 2no room",
		"watch?metric=busy":                    "429 2no room",
		"query?zone=vast&by=site":              "400 name a smaller zone",
		"query?metrc=rtt":                      `400 unknown parameter "metrc"; this call takes metric, zone, limit, class`,
		"query?limit=-1":                       `400 bad limit "-1"; give a whole number`,
		"query?metric=%ff":                     `400 bad metric "\xff"; give text in UTF-8`,
		"query?metric=a&metric=b":              "400 metric is given 2 times",
		"query?metric=a;zone=b":                "400 bad URL",
		"watch":                                "400 a watch takes from 1 to 16 metrics",
		"watch?" + tooMany:                     "400 a watch takes from 1 to 16 metrics",
		"watch?metric=a&events=all":            `400 bad events "all"; give true or false`,
		"watch?metric=a&events=false":          `200 {"metric":"a"`,
		"watch?metric=a&events=true&zone=jp":   `200 {"rules":"[] true","zone":"jp"`,
		"rules/watch?types=A&types=B&zone=jp":  `200 {"rules":"[A B] false","zone":"jp"`,
		"rules/watch?types=A&types=%ff":        `400 bad types "\xff"`,
		"rules/watch?rules=gone":               "404 unknown rules",
		"retire?site=a":                        "404 unknown call; under /api/v1/ are query, watch, rules/watch and openapi.json",
	} {
		w := httptest.NewRecorder()
		gateway.Handler(echoes).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/v1/"+url, nil))
		if got := fmt.Sprintf("%d %s%s", w.Code, w.Header().Get("Retry-After"), w.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

// pipes is a listener in memory, for a server in virtual time.
type pipes chan net.Conn

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p <- server
	return client, nil
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.TCPAddr{} }

func TestWaitsOutlastTheWriteTimeout(t *testing.T) {
	for _, version := range []int{1, 2} {
		clocktest.Run(t, func(t *testing.T) {
			listener, protocols := make(pipes), new(http.Protocols)
			protocols.SetHTTP1(version == 1)
			protocols.SetUnencryptedHTTP2(version == 2)
			server := &http.Server{Handler: gateway.Handler(echoes), WriteTimeout: writeTimeout, Protocols: protocols}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			client := &http.Client{Transport: &http.Transport{DialContext: listener.dial, Protocols: protocols}}
			slow, err := client.Get("http://localhost/api/v1/query?exact=true")
			if err != nil || slow.StatusCode != http.StatusOK {
				t.Fatal(version, slow, err)
			}
			slow.Body.Close()
			response, err := client.Get("http://localhost/api/v1/watch?metric=a&metric=b&metric=a")
			if err != nil {
				t.Fatal(version, err)
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			text := string(body)
			if err != nil || response.ProtoMajor != version || strings.Count(text, `{"metric":"a"`) != 1 || strings.Count(text, `{"metric":"b"`) != 1 ||
				!strings.HasSuffix(text, "\n"+`{"error":"that is all"}`+"\n") {
				t.Errorf("got %v over %s, after %s", err, response.Proto, text)
			}
		})
	}
}
