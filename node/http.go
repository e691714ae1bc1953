package node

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

	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/serve/gateway"
	"github.com/treeline-net/treeline/node/serve/scrape"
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

func (n *Node) serveHTTP(ctx context.Context) error {
	if n.http == nil {
		return nil
	}
	listener, url := n.Guard.ListenHTTP(n.http)
	n.config.Log.Info("serving the web page", "url", url)
	server := &http.Server{
		Handler: n.httpHandler(), ConnState: limitConns(maxHTTPConns), MaxHeaderBytes: maxHTTPHeader,
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: httpIdleTimeout,
		ErrorLog: slog.NewLogLogger(n.config.Log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (n *Node) httpHandler() http.Handler {
	service := serve.NewLocal(n, n.answers, n.queries)
	guarded := func(h http.Handler) http.Handler { return web.SameOrigin(n.Guard.Require(n.onceJoined(h))) }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", n.serveHealth)
	mux.Handle("GET /", web.Page())
	mux.Handle("GET /api/", guarded(gateway.Handler(service)))
	mux.Handle("GET /metrics", guarded(scrape.Handler(service)))
	if n.Guard == nil {
		return web.Confine(web.LoopbackOnly(mux))
	}
	return web.Confine(mux) // any name will do, since no other site has the token
}

// serveHealth needs no token, so it leaves out causes, which name paths.
func (n *Node) serveHealth(w http.ResponseWriter, _ *http.Request) {
	var failing []string
	for _, file := range n.describeFiles() {
		if file.Problem != nil {
			failing = append(failing, file.GetName())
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

// onceJoined holds requests back for as long as gRPC's are.
func (n *Node) onceJoined(h http.Handler) http.Handler {
	var joined atomic.Bool
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		admission.TakeTurn()
		if !joined.Load() {
			if err := n.awaitJoin(r.Context()); err != nil {
				http.Error(w, "the node has not joined its cluster; try again, or ask another", http.StatusServiceUnavailable)
				return
			}
			joined.Store(true)
		}
		h.ServeHTTP(w, r)
	})
}

// limitConns closes each connection that is one too many.
func limitConns(limit int64) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			open.Add(-1)
		} else if state == http.StateNew && open.Add(1) > limit {
			_ = conn.Close() // the server finds it so, and reports it closed
		}
	}
}
