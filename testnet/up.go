package testnet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
)

const anyPort = "127.0.0.1:0"

// A Site is one node of a live testnet, and its traffic.
type Site struct {
	Name dht.Site
	// Feed writes a pcap stream, in order, stamped in wall-clock time from the
	// testnet's Start on. The pipe paces it, and the node waits for it before it
	// closes a tick, so every packet counts in its own second.
	Feed func(ctx context.Context, w io.Writer) error
}

// Config describes a live testnet.
type Config struct {
	Sites  []Site
	Window time.Duration
	Start  time.Time // a whole second
	// Port is the first node's for gRPC, and it gossips on the next. The other
	// nodes take any free ports, as it does too if Port is 0.
	Port int
}

// A Node is a running process of a testnet.
type Node struct {
	Site           dht.Site
	Listen, Gossip string
	PID            int
}

// A Cluster is a live testnet.
type Cluster struct {
	processes []*process
	nodes     []Node
	ctx       context.Context // done, with the cause, when anything has failed
	fail      context.CancelCauseFunc
	tasks     sync.WaitGroup
}

// Up starts a process for each site, and returns once all serve and have joined
// the first by gossip. The caller must Close the cluster.
func Up(ctx context.Context, config Config) (*Cluster, error) {
	var names []dht.Site
	for _, site := range config.Sites {
		names = append(names, site.Name)
	}
	if err := checkSites(names, config.Window); err != nil {
		return nil, err
	}
	c := &Cluster{}
	c.ctx, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	for i, site := range config.Sites {
		s := setup{Site: site.Name, Window: config.Window, Start: config.Start, Listen: anyPort, Gossip: anyPort}
		if i > 0 {
			s.Join = []string{c.nodes[0].Gossip}
		} else if config.Port != 0 {
			s.Listen, s.Gossip = fmt.Sprint("127.0.0.1:", config.Port), fmt.Sprint("127.0.0.1:", config.Port+1)
		}
		if err := c.start(ctx, s, site); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func checkSites(sites []dht.Site, window time.Duration) error {
	roster, err := dht.NewRoster(sites...)
	switch {
	case err != nil:
		return err
	case len(sites) == 0 || len(sites) > MaxSites:
		return fmt.Errorf("a testnet has from 1 to %d sites, not %d", MaxSites, len(sites))
	case len(roster.Sites()) < len(sites):
		return fmt.Errorf("only %d of the %d sites have names of their own", len(roster.Sites()), len(sites))
	}
	return node.CheckWindow(window)
}

func (c *Cluster) start(ctx context.Context, s setup, site Site) error {
	p, err := startProcess(s)
	if err != nil {
		return err
	}
	c.processes = append(c.processes, p)
	defer context.AfterFunc(ctx, p.kill)()
	c.tasks.Go(func() {
		// A failure to write only means that the process has died, which is told below.
		pipe := &watchedWriter{Writer: p.stdin}
		if err := site.Feed(c.ctx, pipe); !pipe.failed {
			c.fail(fmt.Errorf("the traffic of site %s has ended: %w", site.Name, cmp.Or(err, io.EOF)))
			p.kill()
		}
	})
	r, err := p.reply()
	if err != nil {
		return cmp.Or(ctx.Err(), context.Cause(c.ctx), err)
	}
	c.nodes = append(c.nodes, Node{site.Name, r.Listen.String(), r.Gossip.String(), p.command.Process.Pid})
	c.tasks.Go(func() {
		_, err := p.reply() // there is no other, but for its last words
		c.fail(err)
	})
	return nil
}

type watchedWriter struct {
	io.Writer
	failed bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.failed = w.failed || err != nil
	return n, err
}

// Nodes lists the processes in the order of their sites.
func (c *Cluster) Nodes() []Node { return c.nodes }

// Wait returns nil when ctx is done, or an error when a node or its traffic ends.
func (c *Cluster) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// Close ends every process, and waits for them.
func (c *Cluster) Close() {
	c.fail(nil)
	stopAll(c.processes)
	c.tasks.Wait()
}
