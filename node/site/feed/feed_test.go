package feed_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/feed"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func newSite(t *testing.T) *feed.Site {
	site, err := feed.NewSite(feed.Config{Site: "a", Specs: builtin.Specs(time.Minute)})
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func TestSpecThatNoSiteCanFeed(t *testing.T) {
	spec := builtin.Specs(time.Minute)[0]
	spec.Values = []string{"bytes", "rtt"}
	if _, err := feed.NewSite(feed.Config{Site: "a", Specs: []aggregate.Spec{spec}}); !strings.Contains(fmt.Sprint(err), `no value "rtt"`) {
		t.Errorf("got %v", err)
	}
}

func openPipe(t *testing.T) (*feed.Input, *os.File) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { read.Close(); write.Close() })
	path := filepath.Join("/dev/fd", fmt.Sprint(read.Fd()))
	if _, err := os.Stat(path); err != nil {
		t.Skip("this system has no /dev/fd")
	}
	input, err := feed.OpenLive(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(input.Close)
	return input, write
}

func TestTicksGoOnWhileAPipeIsSilent(t *testing.T) {
	input, write := openPipe(t)
	var c packettest.Capture
	c.UDP(0, 100)
	first := len(c.Pcap())
	c.UDP(time.Microsecond, 200)
	site, sent := newSite(t), 0
	err := feed.Play(t.Context(), input, site, new(clock.Clock), func(aggregate.Tick, []*aggregate.Window) (err error) {
		// Each packet is written only after a tick has closed without it.
		switch stats := site.Stats(); {
		case input.Failed():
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
	if stats := site.Stats(); !errors.Is(err, context.Canceled) || stats.IPBytes != 300 || stats.Late != 1 {
		t.Errorf("got %+v, %v; want both packets, the second late", stats, err)
	}
}

func TestRunningCaptureKeepsItsOwnTimes(t *testing.T) {
	input, write := openPipe(t)
	site, ticks := newSite(t), 0
	err := feed.Play(t.Context(), input, site, new(clock.Clock), func(tick aggregate.Tick, _ []*aggregate.Window) error {
		switch ticks++; {
		case site.Stats().Frames == 3 || ticks > 10:
			return context.Canceled
		case ticks > 1:
			return nil // on a busy machine they arrive over more than one tick
		case input.Blind() == "":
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
	if stats := site.Stats(); !errors.Is(err, context.Canceled) || stats.Frames != 3 || stats.Late == 0 {
		t.Errorf("got %+v, %v; want all three with no wait for the future, the first late", stats, err)
	}
}
