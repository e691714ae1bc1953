// Package cost counts what sites send to each other, alike for every policy.
// It holds only counters, which the simulated streams and the baselines add to.
package cost

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
)

// A Cost is what a policy sent between sites after the first window, summed over
// all links in both directions.
type Cost struct {
	Updates uint64 `json:"updates"`
	// Bytes are those of the encoded frames, without the headers of gRPC, TCP and IP.
	Bytes    uint64 `json:"bytes"`
	Messages uint64 `json:"messages"`
	// The most that any one node sent and received.
	BusiestMessages uint64 `json:"busiest_messages"`
	BusiestBytes    uint64 `json:"busiest_bytes"`
}

// A Meter adds up a Cost. Sites go by their place in the roster.
type Meter struct {
	// Running is false while messages are free.
	Running bool

	total           Cost
	messages, bytes []uint64
}

// NewMeter returns a meter that is not running.
func NewMeter(sites int) *Meter {
	return &Meter{messages: make([]uint64, sites), bytes: make([]uint64, sites)}
}

// Count charges for one message. What a site tells itself is free.
func (m *Meter) Count(from, to, updates, bytes int) {
	if !m.Running || from == to {
		return
	}
	m.total.Updates += uint64(updates)
	m.total.Bytes += uint64(bytes)
	m.total.Messages++
	for _, site := range [...]int{from, to} {
		m.messages[site]++
		m.bytes[site] += uint64(bytes)
	}
}

// Cost is the sum so far.
func (m *Meter) Cost() Cost {
	c := m.total
	c.BusiestMessages, c.BusiestBytes = slices.Max(m.messages), slices.Max(m.bytes)
	return c
}

// Size is the bytes of an encoded frame, as a node's status counts them.
func Size(messages []*peerv1.Frame) int {
	size := 0
	for _, m := range messages {
		size += proto.Size(m)
	}
	return size
}
