package network_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/treeline-net/treeline/testnet/sim/network"
)

func TestEventsHappenByTimeAndThenByAge(t *testing.T) {
	var clock network.Clock
	var log string
	note := func(text string) func() { return func() { log += text + clock.Now().String() + " " } }
	clock.At(2, note("c"))
	clock.At(1, func() { clock.At(0, note("b")) })
	clock.At(1, note("a"))
	clock.At(3, note("d"))
	if clock.RunUntil(3); log != "a1ns b1ns c2ns " {
		t.Errorf("got %q", log)
	}
}

func TestSendersQueueAtASlowReceiver(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	slow := &network.Port{Link: network.Link{Delay: 30 * time.Millisecond, Bandwidth: 8000}}
	for i := range 3 {
		fast := &network.Port{Link: network.Link{Delay: time.Millisecond, Bandwidth: 1e9}}
		// With its headers, the message takes a second.
		if got, want := network.Transit(rng, 0, fast, slow, 934), time.Duration(i+1)*time.Second+slow.Delay; got != want {
			t.Errorf("message %d arrives at %v, want %v", i, got, want)
		}
	}
}

func TestLossStallsAndJitterDelays(t *testing.T) {
	const messages = 10_000
	rng := rand.New(rand.NewPCG(1, 0))
	link := network.Link{Delay: 50 * time.Millisecond, Jitter: 5 * time.Millisecond, Bandwidth: 1e12, Loss: 0.1}
	var stalls int
	var jitter time.Duration
	for range messages {
		if extra := network.Transit(rng, 0, &network.Port{Link: link}, &network.Port{Link: link}, 10) - link.Delay; extra >= 300*time.Millisecond {
			stalls++
		} else {
			jitter += extra
		}
	}
	if mean := jitter / time.Duration(messages-stalls); stalls < 900 || stalls > 1100 || mean.Round(time.Millisecond) != link.Jitter {
		t.Errorf("%d stalls, and a jitter of %v", stalls, mean)
	}
}
