package testnet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// begunReplay starts a site for each tail, whose capture is a packet, another a minute later, and that tail.
func begunReplay(t *testing.T, tails ...string) (r *replay, first aggregate.Tick) {
	r = &replay{warned: map[dht.Site]bool{}}
	t.Cleanup(func() { stopAll(r.processes) })
	for i, tail := range tails {
		var c packettest.Capture
		c.UDP(0, 40)
		c.UDP(time.Minute, 40)
		path := filepath.Join(t.TempDir(), "site.pcap")
		if err := os.WriteFile(path, append(c.Pcap(), tail...), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := startProcess(setup{Site: dht.Site(fmt.Sprint("s", i)), Replay: path, Window: 10 * time.Second}, nil)
		if err != nil {
			t.Fatal(err)
		}
		r.processes = append(r.processes, p)
	}
	r.Answers = func([]*aggregate.Answer) error { return nil }
	start, err := r.begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return r, aggregate.Tick(start.Unix()/stride*stride) + 1
}

// askAll gives some processes an order at once. Unlike meet, it hears every one out.
func askAll(processes []*process, o order) []error {
	errs := make([]error, len(processes))
	for _, p := range processes {
		_ = p.orders.Encode(o) // the reply tells
	}
	for i, p := range processes {
		_, errs[i] = p.reply()
	}
	return errs
}

func TestHealthySitesDoNotFailForADamagedCapture(t *testing.T) {
	t.Parallel()
	r, first := begunReplay(t, strings.Repeat("\xff", 64), "", "")
	for _, ticks := range []order{{First: first, Last: first + 69}, {First: first + 70, Last: first + 74}} {
		errs := askAll(r.processes, ticks)
		if !strings.Contains(fmt.Sprint(errs[0]), "site.pcap") || errs[1] != nil || errs[2] != nil {
			t.Fatalf("ticks from %d: the sites say %q", ticks.First, errs)
		}
	}
}

func TestOnlyTheSiteThatDiedIsBlamed(t *testing.T) {
	t.Parallel()
	r, first := begunReplay(t, "", "", "")
	if _, _, err := r.play(t.Context(), first, first+stride-1); err != nil {
		t.Fatal(err)
	}
	stopAll(r.processes[:1])
	for range 2 { // the second time shows that the others have not gone too
		for _, err := range askAll(r.processes[1:], order{First: first + stride, Last: first + 2*stride - 1}) {
			if !strings.Contains(fmt.Sprint(err), "lost the stream with s0:") {
				t.Errorf("got %v, want the loss of s0", err)
			}
		}
	}
}
