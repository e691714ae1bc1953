// Package network is the simulator's time, and the links between its sites. It opens
// no socket, reads no real clock, and knows nothing of what a message holds.
//
// Streams are ordered and reliable, so a link never drops a message: a lost
// packet stalls it until the packet has been sent again.
package network

import (
	"math/rand/v2"
	"time"
)

// A Link is how a site is connected. The path between two sites has the worse
// delay, jitter and loss of their two links.
type Link struct {
	Delay     time.Duration // one way
	Jitter    time.Duration // the mean of an exponential extra delay
	Bandwidth float64       // bits a second, each way, shared by the site's streams
	Loss      float64       // the share of packets that must be sent again
}

// Presets are round figures for kinds of network.
var Presets = map[string]Link{
	"datacentre": {250 * time.Microsecond, 50 * time.Microsecond, 10e9, 0},
	"backbone":   {10 * time.Millisecond, time.Millisecond, 1e9, 0.0001},
	"internet":   {40 * time.Millisecond, 10 * time.Millisecond, 100e6, 0.005},
	"4g":         {35 * time.Millisecond, 15 * time.Millisecond, 10e6, 0.01},
	"3g":         {100 * time.Millisecond, 50 * time.Millisecond, 1e6, 0.02},
}

const (
	// A packet carries up to payloadSize bytes of a message, under IP, TCP and gRPC headers.
	payloadSize, headerSize = 1400, 66
	// A lost packet is sent again after a round trip and leastTimeout, and then
	// after twice as long each time, up to mostTimeout.
	leastTimeout, mostTimeout = 200 * time.Millisecond, 2 * time.Minute
	// dialTrips is one round trip for TCP and one for HTTP/2.
	dialTrips = 2
)

// A Port is one site's link, and the queues on it.
type Port struct {
	Link
	sent, received time.Duration // when each queue will be empty
}

// Transit queues a message, and returns when it will have arrived whole.
func Transit(rng *rand.Rand, now time.Duration, from, to *Port, size int) time.Duration {
	packets := size/payloadSize + 1
	bits := float64(8 * (size + packets*headerSize))
	from.sent = max(from.sent, now) + time.Duration(bits/from.Bandwidth*float64(time.Second))
	to.received = max(to.received, now) + time.Duration(bits/to.Bandwidth*float64(time.Second))

	delay, loss := max(from.Delay, to.Delay), max(from.Loss, to.Loss)
	var stall time.Duration
	for range packets {
		var waited time.Duration
		for timeout := 2*delay + leastTimeout; rng.Float64() < loss; timeout = min(2*timeout, mostTimeout) {
			waited += timeout
		}
		stall = max(stall, waited)
	}
	jitter := time.Duration(rng.ExpFloat64() * float64(max(from.Jitter, to.Jitter)))
	return max(from.sent, to.received) + delay + jitter + stall
}

// Dial is how long after its opening a stream can first deliver a message.
func Dial(from, to *Port) time.Duration { return (2*dialTrips + 1) * max(from.Delay, to.Delay) }
