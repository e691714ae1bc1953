// Package live captures frames from network interfaces, through Linux's
// AF_PACKET rings. It needs CAP_NET_RAW and nothing else.
//
// It owns the sockets and their rings, and decodes no frame.
// One goroutine uses a Capture. Times are Unix nanoseconds, from the kernel.
package live

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// MaxInterfaces is the most in one Capture. Each takes 64 MB for its ring.
	MaxInterfaces = 16
	// SnapLength is how much of a frame is kept: the headers of several tunnels.
	SnapLength = 512

	// Offloads join segments into frames far above the MTU, and the far end of a virtual link can
	// do so whatever this end's settings. With BIG TCP, which is off by default, they grow further.
	largestOffload, largestBigTCP = 1<<16 + 40, 1 << 19
	longestLinkHeader             = 64

	// retireAfter is how long the kernel fills a block before it hands it over.
	retireAfter = 8 * time.Millisecond
	// holdBack is how long a frame waits for an earlier one from a ring that is
	// empty just now. It allows for the time between a frame's stamp and its place in
	// the ring, and lies well inside a tick's grace.
	holdBack = 40 * time.Millisecond
	// idleWait is how long Next waits for a frame. Waking costs as much as thousands of frames do, and
	// a full link of 10 Gbit/s takes longer than this to fill a ring.
	idleWait = 20 * time.Millisecond
	// checkEvery is how often the interfaces are asked for their state.
	checkEvery = 100 * time.Millisecond
)

// ErrIdle says that no frame has come just now. A later Next may have one.
var ErrIdle = errors.New("no frame yet")

// An Interface is the state of one, with its counts since Open.
type Interface struct {
	Name    string
	Up      bool   // it exists, is up and has a carrier
	Outages uint64 // the times that it has gone down
	Frames  uint64 // read
	Dropped uint64 // by the kernel, because the ring was full
	Largest uint64 // the most bytes that a dropped frame can have had
}

// A Capture is the frames of some interfaces as one stream in time order, as a
// tap's two directions need to be.
type Capture struct {
	taps         []*tap
	now, checked int64
	drained      int64
}

// A tap is one interface, and its earliest frame that Next has not given.
type tap struct {
	Interface
	ring *ring
	head packet.Frame
	held bool
}

// CheckNames says why no capture can have these interfaces, or returns nil.
func CheckNames(names []string) error {
	if len(names) == 0 || len(names) > MaxInterfaces {
		return fmt.Errorf("%d interfaces given; name from 1 to %d", len(names), MaxInterfaces)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("interface %q is given twice; name it once", name)
		}
	}
	return nil
}

// Open starts to capture, in promiscuous mode. An interface must exist, but may be down.
func Open(names []string) (*Capture, error) {
	if err := CheckNames(names); err != nil {
		return nil, err
	}
	c := &Capture{}
	for _, name := range names {
		ring, err := openRing(name)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.taps = append(c.taps, &tap{Interface: Interface{Name: name, Largest: largestOffload}, ring: ring})
	}
	c.check()
	return c, nil
}

// Next sets f to the next frame, whose data is valid until the next call. If
// there is none, it waits a moment and returns ErrIdle, its only error.
func (c *Capture) Next(f *packet.Frame) error {
	t := c.earliest()
	if t == nil {
		time.Sleep(idleWait)
		c.readClock()
		return ErrIdle
	}
	*f, t.held = t.head, false
	t.Frames++
	if f.Length > largestOffload+longestLinkHeader {
		t.Largest = largestBigTCP
	}
	return nil
}

// Drained is the time at which Next last found nothing to give: no frame in a ring,
// nor in a block that the kernel had yet to hand over. It is for after ErrIdle.
func (c *Capture) Drained() int64 { return c.drained }

// earliest returns the tap whose frame is certainly next, or nil.
func (c *Capture) earliest() *tap {
	// A ring that is found empty has nothing from before this, as c.now has passed.
	looked := c.now
	settled := looked - int64(holdBack)
	var first *tap
	all, filling := true, false
	for _, t := range c.taps {
		if !t.held {
			t.held = t.ring.next(&t.head)
			filling = filling || !t.held && t.ring.filling()
		}
		if t.held && t.head.Time > c.now {
			c.readClock()
			t.head.Time = min(t.head.Time, c.now) // the clock may have been set back
		}
		all = all && t.held
		if t.held && (first == nil || t.head.Time < first.head.Time) {
			first = t
		}
	}
	if filling {
		c.drained = 0 // on a starved machine the kernel's timer is late, so its frames may be of any age
		return nil
	}
	if first != nil && (all || first.head.Time <= settled) {
		return first
	}
	c.drained = looked
	return nil
}

func (c *Capture) readClock() {
	c.now = time.Now().UnixNano()
	if time.Duration(c.now-c.checked).Abs() >= checkEvery {
		c.check()
	}
}

func (c *Capture) check() {
	c.checked = c.now
	for _, t := range c.taps {
		up, wentDown := t.ring.follow()
		if t.Up && (wentDown || !up) {
			t.Outages++
		}
		t.Up = up
		t.Dropped += t.ring.drops()
	}
}

// Interfaces describes each as it is now, in the order given to Open.
func (c *Capture) Interfaces() []Interface {
	c.check()
	interfaces := make([]Interface, len(c.taps))
	for i, t := range c.taps {
		interfaces[i] = t.Interface
	}
	return interfaces
}

// Close stops the capture. No frame's data is valid after it.
func (c *Capture) Close() (err error) {
	for _, t := range c.taps {
		err = errors.Join(err, t.ring.close())
	}
	c.taps = nil
	return err
}
