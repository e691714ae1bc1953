// Package control lets another process of the same user put faults on a running
// testnet. It owns the socket and its messages, and leaves the faults to package testnet.
//
// The channel is a Unix socket in Linux's abstract namespace, which leaves no
// file however the testnet ends. Such a socket has no permissions, so each end
// asks the kernel whose process the other is.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/treeline-net/treeline/testnet"
)

const (
	// maxRequest is above the longest names of all of a testnet's sites.
	maxRequest = 128 << 10
	// requestTime is how long a caller may take over its request, and over the response.
	requestTime = 5 * time.Second
	// faultTime is how long a fault may take for each node: a restart waits for a join.
	faultTime = 10 * time.Second
	// maxCallers are served at once. Others wait in the socket's backlog.
	maxCallers = 16
)

// An Action is one of testnet.Cluster's methods.
type Action string

// The actions.
const (
	Nodes     Action = "nodes"
	Kill      Action = "kill"
	Freeze    Action = "freeze"
	Thaw      Action = "thaw"
	Restart   Action = "restart"
	Delay     Action = "delay"
	Skew      Action = "skew"
	Partition Action = "partition"
	Heal      Action = "heal"
)

// A Request is an action, and those of its arguments that it takes.
type Request struct {
	Action Action
	Names  []string
	At     testnet.Place
	By     time.Duration
	Cut    testnet.Cut
}

type response struct {
	Nodes   []testnet.Node
	Failure string
}

// A Server takes requests for one testnet.
type Server struct {
	listener *net.UnixListener
	user     int
}

// address is by user too, so that one user's testnet is not in the way of another's.
func address(port int) *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@treeline-testnet/%d/%d", os.Geteuid(), port)}
}

// Port is the number by which a testnet goes: where its first node began to serve.
// It must be asked before that node can have moved.
func Port(cluster *testnet.Cluster) int {
	return int(netip.MustParseAddrPort(cluster.Nodes()[0].Listen).Port())
}

// Listen opens the channel of the testnet whose first node began at a port. Serve
// closes it. The error is errors.ErrUnsupported on a system that has no such channel.
func Listen(port int) (*Server, error) {
	if errSystem != nil {
		return nil, errSystem
	}
	listener, err := net.ListenUnix("unix", address(port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("another testnet began at port %d; stop it, or choose another --port", port)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the testnet's control socket: %w", err)
	}
	return &Server{listener, os.Geteuid()}, nil
}

// Serve acts on the cluster until ctx is done.
func (s *Server) Serve(ctx context.Context, cluster *testnet.Cluster) {
	var callers sync.WaitGroup
	defer callers.Wait()
	defer s.listener.Close()
	for range maxCallers {
		callers.Go(func() {
			for ctx.Err() == nil {
				if conn, err := s.listener.AcceptUnix(); err == nil {
					s.answer(ctx, conn, cluster)
				} else if !errors.Is(err, net.ErrClosed) {
					time.Sleep(time.Second) // out of descriptors
				}
			}
		})
	}
	<-ctx.Done()
}

func (s *Server) answer(ctx context.Context, conn *net.UnixConn, cluster *testnet.Cluster) {
	defer conn.Close()
	if !belongsTo(conn, s.user) {
		return
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var request Request
	_ = conn.SetReadDeadline(time.Now().Add(requestTime))
	err := json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&request)
	if err == nil {
		err = request.apply(ctx, cluster)
	}
	r := response{Nodes: cluster.Nodes()}
	if err != nil {
		r = response{Failure: err.Error()}
	}
	_ = conn.SetWriteDeadline(time.Now().Add(requestTime))
	_ = json.NewEncoder(conn).Encode(r) // a caller that has gone needs none
}

func (r Request) apply(ctx context.Context, c *testnet.Cluster) error {
	limit := faultTime
	if r.Action == Restart {
		limit *= time.Duration(len(c.Nodes()))
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	switch r.Action {
	case Nodes:
		return nil
	case Kill:
		return c.Kill(ctx, r.Names...)
	case Freeze:
		return c.Freeze(ctx, r.Names...)
	case Thaw:
		return c.Thaw(ctx, r.Names...)
	case Restart:
		return c.Restart(ctx, r.At, r.Names...)
	case Delay:
		return c.Delay(ctx, r.By, r.Names...)
	case Skew:
		return c.Skew(ctx, r.By, r.Names...)
	case Partition:
		return c.Partition(ctx, r.Cut, r.Names...)
	case Heal:
		return c.Heal(ctx)
	}
	return fmt.Errorf("this testnet cannot %q; use the treeline that started it", r.Action)
}

// Send has a testnet act on a request, and returns its nodes as they then are.
func Send(ctx context.Context, port int, request Request) ([]testnet.Node, error) {
	if errSystem != nil {
		return nil, errSystem
	}
	message, _ := json.Marshal(request) // it holds nothing that could fail
	if len(message) > maxRequest {
		return nil, fmt.Errorf("the names take over %d bytes; name zones instead", maxRequest)
	}
	conn, err := net.DialUnix("unix", nil, address(port))
	if err != nil {
		const fix = `start one with "treeline testnet up", or give the --port that it printed`
		return nil, fmt.Errorf("you run no testnet at port %d; %s", port, fix)
	}
	defer conn.Close()
	if !belongsTo(conn, os.Geteuid()) {
		const fix = "start your testnet at another --port"
		return nil, fmt.Errorf("another user's process holds the control socket for port %d; %s", port, fix)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var r response
	_, err = conn.Write(message)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("interrupted; the testnet may still carry it out")
	case err != nil:
		return nil, fmt.Errorf("the testnet at port %d hung up; see whether it still runs", port)
	case r.Failure != "":
		return nil, errors.New(r.Failure)
	}
	return r.Nodes, nil
}
