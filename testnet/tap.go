package testnet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const pcapHeaderSize = 24

// A tap is a site's traffic, which goes on whether or not a node reads it. It
// hands out the stream by the second, so that a new node can begin at any.
type tap struct {
	ctx       context.Context
	written   chan []byte
	unplugged atomic.Bool // no node will read the seconds that pass

	mu      sync.Mutex
	header  []byte
	next    int64            // the second that the next write holds
	seconds map[int64][]byte // those that a node may still ask for
}

func newTap(ctx context.Context, start time.Time) *tap {
	return &tap{ctx: ctx, written: make(chan []byte), next: start.Unix(), seconds: map[int64][]byte{}}
}

// Write takes one second from the site's Feed, once that is wanted.
func (t *tap) Write(data []byte) (int, error) {
	select {
	case t.written <- slices.Clone(data):
		return len(data), nil
	case <-t.ctx.Done():
		return 0, t.ctx.Err()
	}
}

// second returns the stream's header, and one second of its packets. Past seconds
// before that one are forgotten.
func (t *tap) second(wanted int64) (header, packets []byte, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	oldest := min(wanted, time.Now().Unix())
	maps.DeleteFunc(t.seconds, func(second int64, _ []byte) bool { return second < oldest })
	for ; t.next <= wanted; t.next++ {
		select {
		case packets = <-t.written:
		case <-t.ctx.Done():
			return nil, nil, t.ctx.Err()
		}
		if t.header == nil {
			if len(packets) < pcapHeaderSize {
				return nil, nil, errors.New("its traffic does not begin with a pcap header")
			}
			t.header, packets = slices.Clone(packets[:pcapHeaderSize]), packets[pcapHeaderSize:]
		}
		if t.next >= oldest {
			t.seconds[t.next] = packets
		}
	}
	return t.header, t.seconds[wanted], nil
}

// stream returns a function that yields a pcap stream from a second on, piece by piece.
func (t *tap) stream(from time.Time) func() ([]byte, error) {
	next, begun := from.Unix(), false
	return func() ([]byte, error) {
		if !begun {
			begun = true
			header, _, err := t.second(next)
			return header, err
		}
		for {
			_, packets, err := t.second(next)
			next++
			if len(packets) > 0 || err != nil {
				return packets, err
			}
		}
	}
}

// spill lets the traffic pass while the tap is unplugged, so that a restart has
// nothing to catch up on.
func (t *tap) spill() {
	for {
		select {
		case now := <-time.After(time.Second):
			if t.unplugged.Load() {
				_, _, _ = t.second(now.Unix()) // the next node meets the same error
			}
		case <-t.ctx.Done():
			return
		}
	}
}
