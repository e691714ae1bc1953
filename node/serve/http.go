package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/serve/internal/gateway"
	"github.com/treeline-net/treeline/node/serve/internal/scrape"
	"github.com/treeline-net/treeline/node/serve/web"
)

// Limits on the HTTP port.
const (
	maxHTTPConns    = 4096
	maxHTTPHeader   = 64 << 10
	httpReadTimeout = 10 * time.Second
	// httpWriteTimeout outlasts a scrape. The gateway sets its own.
	httpWriteTimeout = 30 * time.Second
	httpIdleTimeout  = 90 * time.Second
)

// RunHTTP serves the API, /metrics and the page until ctx is done.
func (s *Server) RunHTTP(ctx context.Context, listener net.Listener) error {
	listener, url := s.Guard.ListenHTTP(listener)
	s.Log.Info("serving the web page", "url", url)
	server := &http.Server{
		Handler: s.httpHandler(), ConnState: limitConns(maxHTTPConns), MaxHeaderBytes: maxHTTPHeader,
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: httpIdleTimeout,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) httpHandler() http.Handler {
	api := s.api()
	guarded := func(h http.Handler) http.Handler { return web.SameOrigin(s.Guard.Require(s.onceServing(h))) }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.serveHealth)
	mux.Handle("GET /", web.Page())
	served := guarded(gateway.Handler(api))
	mux.Handle("GET /api/", served)
	mux.Handle("POST /api/", served)
	mux.Handle("GET /metrics", guarded(scrape.Handler(api)))
	if s.Guard == nil {
		return web.Confine(web.LoopbackOnly(mux))
	}
	return web.Confine(mux) // any name will do, since no other site has the token
}

// api gives the table's calls that have a path. They are admitted as over gRPC, in the
// name of the caller that the request's context bears.
func (s *Server) api() (api gateway.API) {
	for _, c := range calls {
		if c.path != "" {
			api = append(api, s.overHTTP(s.guarded(c)))
		}
	}
	return api
}

func (s *Server) overHTTP(c call) gateway.Call {
	served := gateway.Call{
		Method: c.method, Path: c.path, Changes: c.changes(), Needs: c.needs(),
		NewRequest: c.newRequest, Response: c.response.ProtoReflect().Descriptor(),
	}
	if c.stream != nil {
		served.Stream = func(ctx context.Context, request proto.Message, send func(proto.Message) error) error {
			err := c.stream(s, ctx, c.class, request, func(response proto.Message) error { return send(plain(response)) })
			return secure.Explain(ctx, err)
		}
		return served
	}
	served.Unary = func(ctx context.Context, request proto.Message) (proto.Message, error) {
		response, err := c.unary(s, ctx, c.class, request)
		if err != nil {
			return nil, secure.Explain(ctx, err)
		}
		return plain(response), nil
	}
	return served
}

// plain gives a response in its generated type.
func plain(response proto.Message) proto.Message { return response.ProtoReflect().Interface() }

// serveHealth needs no token, so it leaves out causes, which name paths.
func (s *Server) serveHealth(w http.ResponseWriter, _ *http.Request) {
	var failing []string
	for _, file := range s.files() {
		if file.failure != nil {
			failing = append(failing, file.name)
		}
	}
	if len(failing) == 0 {
		fmt.Fprintln(w, "ok")
		return
	}
	w.WriteHeader(http.StatusServiceUnavailable)
	fmt.Fprintf(w, "%s cannot be written; the disk may be full, and \"treeline status\" has the cause\n",
		strings.Join(failing, " and "))
}

// onceServing holds requests back for as long as gRPC's are.
func (s *Server) onceServing(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admission.TakeTurn()
		select {
		case <-s.serving:
			h.ServeHTTP(w, r)
		case <-r.Context().Done():
			http.Error(w, "the node has not joined its cluster; try again, or ask another", http.StatusServiceUnavailable)
		}
	})
}

// limitConns closes each connection that is one too many.
func limitConns(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateClosed:
			open.Add(-1)
		case http.StateNew:
			count := open.Add(1)
			if count > limit {
				_ = conn.Close() // the server finds it so, and reports it closed
			}
		}
	}
}
