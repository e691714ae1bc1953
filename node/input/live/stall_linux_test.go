package live_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

const (
	stalledFeed    = "TEST_STALLED_FEED"
	stalledWindow  = 2
	exportsAddress = "127.0.0.1:2055"
)

// TestStalledSite is the process that is stopped. It prints each tick, and the range of its packets or -1.
func TestStalledSite(t *testing.T) {
	var in *input.Input
	var err error
	switch source := os.Getenv(stalledFeed); source {
	case "":
		t.Skip("another test runs this one")
	case "pipe":
		in, err = input.OpenLive(t.Context(), "-")
	case "exports":
		in, err = input.OpenExports(exportsAddress, nil, netflow.Config{Rates: netflow.Rates{Default: 1}})
	default:
		names := strings.Fields(source)
		in, err = input.OpenInterfaces(names, len(names))
	}
	if err != nil {
		t.Fatal(err)
	}
	const window = stalledWindow * time.Second
	spec := aggregate.Spec{Name: "m", Values: []string{"packets"}, Window: window, Every: time.Second}
	s, err := site.New(site.Config{
		Name: "a", Window: window, KeepDuplicates: true, Since: aggregate.Tick(time.Now().Unix() + 1),
		Metrics: metric.Plain([]aggregate.Spec{spec}), Shards: in.Shards(),
	})
	if err != nil {
		t.Fatal(err)
	}
	player := in.Play(s, new(clock.Clock))
	for {
		tick, err := player.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		packets := aggregate.Value{Lo: -1}
		if w := s.Tick(tick).Windows[0]; w.Whole() {
			packets = w.Answer("a").Values[0]
		}
		if _, err := fmt.Println(tick, int(packets.Lo), int(packets.Hi)); err != nil {
			t.Fatal(err)
		}
	}
}

// A stalled is a site's process, and what has been sent to it.
type stalled struct {
	t       *testing.T
	process *os.Process
	ticks   *bufio.Scanner

	mu   sync.Mutex
	sent [][2]int64 // for each packet, the first and the last second in which it may have arrived
}

func (s *stalled) timed(send func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := time.Now().Unix()
	send()
	s.sent = append(s.sent, [2]int64{before, time.Now().Unix()})
}

// follow holds each tick to what was sent, up to the first whole one whose window begins after now.
// It counts those that are missing, and those that are wide.
func (s *stalled) follow() (missing, wide int) {
	s.t.Helper()
	for now := time.Now().Unix(); s.ticks.Scan(); {
		var tick, lo, hi, least, most int64
		if _, err := fmt.Sscan(s.ticks.Text(), &tick, &lo, &hi); err != nil || tick > now+int64(patience.Seconds()) {
			s.t.Fatalf("the site says %q", s.ticks.Text())
		}
		if lo < 0 {
			missing++
			continue
		}
		s.mu.Lock()
		for _, at := range s.sent {
			if tick-stalledWindow <= at[0] && at[1] < tick {
				least++
			}
			if tick-stalledWindow <= at[1] && at[0] < tick {
				most++
			}
		}
		s.mu.Unlock()
		if lo < hi {
			wide++
		}
		if hi < least || lo > most {
			s.t.Errorf("%d s from the stall's end: %d to %d packets, want %d to %d", tick-now, lo, hi, least, most)
		}
		if tick-stalledWindow > now {
			return missing, wide
		}
	}
	s.t.Fatal("the site has ended")
	return 0, 0
}

func (s *stalled) stop(meanwhile func()) {
	_ = s.process.Signal(syscall.SIGSTOP) // follow notices a process that has ended
	meanwhile()
	_ = s.process.Signal(syscall.SIGCONT)
}

// startStalled also gives a function that sends the site one packet.
func startStalled(t *testing.T, source string) (*stalled, func()) {
	site, far := newHost(t), newHost(t)
	site.run("ip link set lo up")
	far.wire("a", site)
	far.wire("b", site)
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestStalledSite$")
	command.Env, command.Stderr = append(os.Environ(), stalledFeed+"="+source), t.Output()
	pipe, output := inside(site, command.StdinPipe), inside(site, command.StdoutPipe)
	s := &stalled{t: t, ticks: bufio.NewScanner(output)}
	s.process = inside(site, func() (*os.Process, error) { err := command.Start(); return command.Process, err })
	t.Cleanup(func() { _ = command.Wait() }) // it is killed

	var c packettest.Capture
	c.UDP(0, 600)
	frame, sent := slices.Concat(c.Frames[0].Data, make([]byte, 600)), 0
	switch source {
	case "pipe":
		header := new(packettest.Capture).Pcap()
		_, _ = pipe.Write(header)
		next := time.Now()
		return s, func() { // as a capture whose own buffer never fills
			for ; next.Before(time.Now()); next = next.Add(time.Millisecond) {
				s.mu.Lock()
				s.sent = append(s.sent, [2]int64{next.Unix(), next.Unix()})
				s.mu.Unlock()
				c.Frames[0].Time = next.UnixNano()
				_, _ = pipe.Write(c.Pcap()[len(header):])
			}
		}
	case "exports":
		conn := inside(site, func() (net.PacketConn, error) { return net.ListenPacket("udp", "127.0.0.1:0") })
		t.Cleanup(func() { conn.Close() })
		to, _ := net.ResolveUDPAddr("udp", exportsAddress)
		return s, func() {
			sent++
			s.timed(func() { _, _ = conn.WriteTo(x.Stream{Version: 9, Sequence: sent}.Whole(256, x.Flow(sent, 1)), to) })
		}
	}
	var links []func([]byte)
	for name := range strings.FieldsSeq(source) {
		links = append(links, far.sender(name))
	}
	return s, func() {
		s.timed(func() {
			sent++
			links[sent%len(links)](frame)
		})
	}
}

func TestAStoppedProcessCountsEachPacketInItsOwnTickOrIsMissing(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup // they mostly wait, so all run at once
	defer cases.Wait()
	for source, overflow := range map[string]int{"a": 150_000, "a b": 0, "pipe": 0, "exports": 60_000} {
		cases.Go(func() {
			t.Run(source, func(t *testing.T) {
				s, send := startStalled(t, source)
				var turn sync.Mutex
				repeat(t, 20*time.Millisecond, func() {
					turn.Lock()
					defer turn.Unlock()
					send()
				})
				s.follow()
				s.stop(func() { time.Sleep(2500 * time.Millisecond) })
				if missing, wide := s.follow(); missing+wide > 0 {
					t.Errorf("nothing was lost, but the site is missing from %d ticks and wide in %d", missing, wide)
				}
				for range 8 { // a twelfth of a core
					s.stop(func() { time.Sleep(220 * time.Millisecond) })
					time.Sleep(20 * time.Millisecond)
				}
				s.follow()
				if overflow == 0 {
					return
				}
				s.stop(func() {
					turn.Lock()
					defer turn.Unlock()
					for range overflow {
						send()
					}
				})
				// A ring's drops are counted. So many exports may be too many to bound.
				if missing, wide := s.follow(); missing+wide < stalledWindow || missing > 0 && source != "exports" {
					t.Errorf("the site is missing from %d ticks and wide in %d", missing, wide)
				}
			})
		})
	}
}
