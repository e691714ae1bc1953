package input

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func newSite(t *testing.T) *site.Site {
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain(builtin.Specs(time.Minute))})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// play closes ticks until there is an error.
func play(t *testing.T, in *Input, s *site.Site, closed func(aggregate.Tick, []*aggregate.Window) error) error {
	player := in.Play(s, new(clock.Clock))
	for {
		tick, err := player.Next(t.Context())
		if err == nil {
			err = closed(tick, s.Tick(tick).Windows)
		}
		if err != nil {
			return err
		}
	}
}

func newPipe(t *testing.T) (*Input, *os.File) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { read.Close(); write.Close() })
	path := filepath.Join("/dev/fd", fmt.Sprint(read.Fd()))
	if _, err := os.Stat(path); err != nil {
		t.Skip("this system has no /dev/fd")
	}
	in, err := OpenLive(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return in, write
}

func TestTicksGoOnWhileAPipeIsSilent(t *testing.T) {
	in, write := newPipe(t)
	var c packettest.Capture
	c.UDP(0, 100)
	first := len(c.Pcap())
	c.UDP(time.Microsecond, 200)
	s, sent := newSite(t), 0
	err := play(t, in, s, func(aggregate.Tick, []*aggregate.Window) (err error) {
		// Each packet is written only after a tick has closed without it.
		switch stats := s.Stats(); {
		case in.Failed():
			return context.Canceled
		case sent == 0:
			sent, err = write.Write(c.Pcap()[:first])
		case stats.Frames == 1 && sent == first:
			_, err = write.Write(c.Pcap()[first:])
			sent++
			write.Close()
		}
		return err
	})
	if stats := s.Stats(); !errors.Is(err, context.Canceled) || stats.IPBytes != 300 || stats.Late != 1 {
		t.Errorf("got %+v, %v; want both packets, the second late", stats, err)
	}
}

func TestRunningCaptureKeepsItsOwnTimes(t *testing.T) {
	in, write := newPipe(t)
	s, ticks := newSite(t), 0
	err := play(t, in, s, func(tick aggregate.Tick, _ []*aggregate.Window) error {
		switch ticks++; {
		case s.Stats().Frames == 3 || ticks > 10:
			return context.Canceled
		case ticks > 1:
			return nil // on a busy machine they arrive over more than one tick
		case in.Blind() == "":
			t.Error("the site can see before a capture has begun")
		}
		// One that the writer held back, one from the future, and one behind that.
		var c packettest.Capture
		for _, ahead := range []time.Duration{-3 * time.Second, time.Hour, 0} {
			c.UDP(tick.Time().Add(ahead).Sub(time.Unix(0, packettest.Start)), 100)
		}
		_, err := write.Write(c.Pcap())
		return err
	})
	if stats := s.Stats(); !errors.Is(err, context.Canceled) || stats.Frames != 3 || stats.Late == 0 {
		t.Errorf("got %+v, %v; want all three with no wait for the future, the first late", stats, err)
	}
}
