package testnet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
)

const anyPort = "127.0.0.1:0"

// A Site is one node of a live testnet, and its traffic.
type Site struct {
	Name dht.Site
	// Feed writes a pcap stream, stamped in wall-clock time from the testnet's
	// Start on, with one Write for each second; the first begins with the header.
	// The writer paces it, and the node waits for it before it closes a tick, so
	// every packet counts in its own second.
	Feed func(ctx context.Context, w io.Writer) error
}

// Config describes a live testnet.
type Config struct {
	Sites  []Site
	Window time.Duration
	Start  time.Time // a whole second
	// Port is the first node's for gRPC, and the next two for gossip and HTTP. The
	// other nodes take any free ports, as it does too if Port is 0.
	Port int
	// KeepIn is a folder in which the sites keep their flows. If it is empty they keep none.
	KeepIn string
}

// A State is what has become of a node's process.
type State string

// The states of a process.
const (
	Running State = "running"
	Frozen  State = "frozen"
	Killed  State = "killed"
)

// A Node is a site's latest process, and the faults that it is under.
type Node struct {
	Site           dht.Site
	Listen, Gossip string
	HTTP           string
	PID            int
	State          State
	Since          time.Time // the first second of traffic that the process was given

	Delay, Skew time.Duration
	CutFrom     dht.Set // the sites that its packets do not reach
	Undialable  bool
}

// Page is the address of the node's web page.
func (n Node) Page() string { return "http://" + n.HTTP }

// A member is a site of a cluster, through all the runs of its node.
type member struct {
	Node
	tap     *tap
	run     *run
	history *os.File
	release func() // frees the ports that are kept for it while it is killed
}

// A Cluster is a live testnet. It is safe for concurrent use.
type Cluster struct {
	window time.Duration
	keepIn string
	ctx    context.Context // done, with the cause, when anything has failed
	fail   context.CancelCauseFunc
	tasks  sync.WaitGroup

	mu      sync.Mutex // held for the whole of a fault's making
	members []*member
	vacated map[string]bool // addresses that nodes have given up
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
	c := &Cluster{window: config.Window, keepIn: config.KeepIn, vacated: map[string]bool{}}
	c.ctx, c.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	for i, site := range config.Sites {
		s := setup{Start: config.Start, Listen: anyPort, Gossip: anyPort, HTTP: anyPort}
		if i > 0 {
			s.Join = []string{c.members[0].Gossip}
		} else if config.Port != 0 {
			s.Listen, s.Gossip = fmt.Sprint("127.0.0.1:", config.Port), fmt.Sprint("127.0.0.1:", config.Port+1)
			s.HTTP = fmt.Sprint("127.0.0.1:", config.Port+2)
		}
		if err := c.start(ctx, c.add(site, config.Start), s); err != nil {
			err = cmp.Or(ctx.Err(), context.Cause(c.ctx), err)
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

// add begins a site's traffic.
func (c *Cluster) add(site Site, start time.Time) *member {
	m := &member{Node: Node{Site: site.Name, State: Killed}, tap: newTap(c.ctx, start), release: func() {}}
	c.members = append(c.members, m)
	c.tasks.Go(m.tap.spill)
	c.tasks.Go(func() {
		c.fail(fmt.Errorf("the traffic of site %s has ended: %w", site.Name, cmp.Or(site.Feed(c.ctx, m.tap), io.EOF)))
	})
	return m
}

// start runs a node for a member that has none, and waits until it has joined.
func (c *Cluster) start(ctx context.Context, m *member, s setup) error {
	s.Site, s.Window = m.Site, c.window
	if c.keepIn != "" {
		s.KeepIn = filepath.Join(c.keepIn, url.PathEscape(string(m.Site)))
	}
	if m.history == nil {
		history, err := newHistory()
		if err != nil {
			return err
		}
		m.history = history
	}
	r, err := startRun(s, m.history)
	if err != nil {
		return err
	}
	c.tasks.Go(func() {
		defer context.AfterFunc(c.ctx, r.kill)()
		r.attend(m.tap.stream(s.Start))
	})
	bound, err := r.call(ctx, nil)
	if err == nil {
		m.run = r
		m.PID = r.command.Process.Pid
		m.Since = s.Start
		m.Listen = bound.Listen.String()
		m.Gossip = bound.Gossip.String()
		m.HTTP = bound.HTTP.String()
		delete(c.vacated, m.Listen)
		delete(c.vacated, m.Gossip)
		// The others learn of its addresses first, or its joining would slip through a cut.
		err = c.impose(ctx)
		if err == nil {
			r.imposed = c.conditionsOf(m)
			_, err = r.call(ctx, &order{Conditions: &r.imposed})
		}
	}
	if err != nil {
		r.end()
		return err
	}
	m.release()
	m.State = Running
	c.tasks.Go(func() {
		<-r.ended
		if !r.doomed.Load() {
			c.fail(r.cause)
		}
	})
	return nil
}

// Nodes lists the nodes in the order of their sites.
func (c *Cluster) Nodes() []Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := make([]Node, len(c.members))
	for i, m := range c.members {
		nodes[i] = m.Node
	}
	return nodes
}

// Wait returns nil when ctx is done, or an error when a site's traffic ends, or a
// node that was not killed on purpose.
func (c *Cluster) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// Close ends every process, frozen or not, and waits for them.
func (c *Cluster) Close() {
	c.fail(errClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tasks.Wait()
	for _, m := range c.members {
		m.release()
		_ = m.history.Close() // it may be nil, and nothing in it is wanted
	}
}
