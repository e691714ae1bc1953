package netflow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
)

const (
	// queueDepth is the most datagrams read ahead. Past it the kernel's buffer
	// fills, and what that drops shows in Socket.
	queueDepth = 4096
	// ReceiveBuffer is the bytes that are asked of the kernel, which may grant less.
	ReceiveBuffer = 16 << 20

	// longestWait is for a first datagram, and at most as long again for more. Both lie well inside a tick's grace.
	longestWait = 20 * time.Millisecond
	// Datagrams gather for only so long that a burst of a gigabit a second fills half of the kernel's buffer.
	burstBytesPerSecond = 1e9 / 8
)

var errEmpty = errors.New("no datagram waits")

// A Datagram is one that a Collector accepted.
type Datagram struct {
	From netip.AddrPort
	Time int64 // at which it reached the machine
	Data []byte
}

// A Collector receives datagrams from the exporters that it accepts.
type Collector struct {
	receiver *receiver
	address  netip.AddrPort
	accepted []netip.Prefix
	queue    chan Datagram
	drained  atomic.Int64

	strangers atomic.Uint64
	stranger  atomic.Pointer[netip.Addr]
	socket    atomic.Pointer[Socket] // as last read
}

// Listen binds a UDP address. exporters are the addresses and prefixes to accept.
// Only a loopback address can do without them, and then accepts all.
func Listen(address string, exporters []string) (*Collector, error) {
	c := &Collector{queue: make(chan Datagram, queueDepth)}
	local, err := c.parse(address, exporters)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenUDP("udp", local)
	if err != nil {
		return nil, setting.Errorf("flows", "%w; choose another address with --flows", err)
	}
	_ = conn.SetReadBuffer(ReceiveBuffer) // a smaller one still works, and Socket tells of it
	c.address = conn.LocalAddr().(*net.UDPAddr).AddrPort()
	c.receiver, err = newReceiver(conn)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Check gives the errors of Listen that need no socket to find.
func Check(address string, exporters []string) error {
	_, err := new(Collector).parse(address, exporters)
	return err
}

func (c *Collector) parse(address string, exporters []string) (*net.UDPAddr, error) {
	for _, text := range exporters {
		prefix, err := spelling.Prefix(strings.TrimSpace(text))
		if errors.Is(err, spelling.ErrAllMapped) {
			return nil, setting.Errorf("exporters", "bad --exporters: %w", err)
		} else if err != nil {
			return nil, fmt.Errorf(
				"bad --exporters %q; give addresses or prefixes, like 192.0.2.1 or 2001:db8::/32", text)
		}
		c.accepted = append(c.accepted, prefix)
	}
	local, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, setting.Errorf("flows", "bad --flows %q; give an address and a port, like 127.0.0.1:2055", address)
	}
	if !local.IP.IsLoopback() && len(c.accepted) == 0 {
		return nil, setting.Errorf("flows", "exports carry no secret, so anyone who reaches %s could forge traffic; "+
			"name your routers with --exporters", address)
	}
	return local, nil
}

// Address is where the collector listens.
func (c *Collector) Address() netip.AddrPort { return c.address }

// Datagrams is closed when Run returns.
func (c *Collector) Datagrams() <-chan Datagram { return c.queue }

// Strangers counts the datagrams that were not accepted, and names the last sender.
func (c *Collector) Strangers() (uint64, netip.Addr) {
	if last := c.stranger.Load(); last != nil {
		return c.strangers.Load(), *last
	}
	return 0, netip.Addr{}
}

// A Socket is what the kernel says of a Collector's. It is zero except on Linux.
type Socket struct {
	Buffer  int    // the bytes granted
	Dropped uint64 // datagrams, for want of room
}

// Shortfall describes a buffer that is smaller than was asked for, or is empty.
func (s Socket) Shortfall() string {
	if s.Buffer == 0 || s.Buffer >= ReceiveBuffer {
		return ""
	}
	return fmt.Sprintf("the kernel grants the socket a buffer of %d bytes; "+
		"for bursts of exports, set net.core.rmem_max to %d", s.Buffer, ReceiveBuffer)
}

// Socket describes the socket as it is, or as it was when Run ended.
func (c *Collector) Socket() Socket {
	if socket, ok := c.receiver.describe(); ok {
		c.socket.Store(&socket)
	}
	return *cmp.Or(c.socket.Load(), &Socket{})
}

// close takes a last look at the socket first.
func (c *Collector) close() {
	c.Socket()
	_ = c.receiver.Close() // nothing was written
}

// Run receives until ctx is done, and then releases the port.
func (c *Collector) Run(ctx context.Context) {
	defer close(c.queue)
	defer c.close()
	buffer := make([]byte, math.MaxUint16)
	pause := min(time.Duration(c.Socket().Buffer/2)*time.Second/burstBytesPerSecond, longestWait)
	for ctx.Err() == nil {
		before := time.Now()
		datagram, err := c.receiver.read(buffer)
		switch {
		case errors.Is(err, errEmpty):
			c.drained.Store(before.UnixNano())
			c.receiver.await(pause)
		case err != nil: // it concerns one datagram
		case !c.accepts(datagram.From.Addr().Unmap().WithZone("")):
			c.drained.Store(datagram.Time) // a flood of these never leaves the socket empty
		default:
			datagram.Data = bytes.Clone(datagram.Data)
			select {
			case c.queue <- datagram:
			case <-ctx.Done():
			}
		}
	}
}

// Drained gives a time before which every datagram that arrived has been put in Datagrams.
func (c *Collector) Drained() int64 { return c.drained.Load() }

func (c *Collector) accepts(sender netip.Addr) bool {
	holds := func(p netip.Prefix) bool { return p.Contains(sender) }
	if len(c.accepted) == 0 || slices.ContainsFunc(c.accepted, holds) {
		return true
	}
	c.strangers.Add(1)
	c.stranger.Store(new(sender))
	return false
}
