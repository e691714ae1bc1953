package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A routedLab gives each site a second link, "data", to a router in a namespace of its own.
// Site i has the hosts 10.0.i.2 to 10.0.i.4. The router's own counters are the truth.
type routedLab struct{ lab }

func newRoutedLab(t *testing.T, programs ...string) routedLab {
	l := routedLab{newLab(t, programs...)}
	router := l.add("router")
	l.sysctl("router", "ipv4/ip_forward")
	l.sysctl("router", "ipv6/conf/default/disable_ipv6") // so that a link carries no IP unasked
	l.nft("router", "add table ip lab ; add chain ip lab through { type filter hook forward priority 0 ; }")
	for i := range labSites {
		own := l.namespace(i)
		l.sysctl(i, "ipv6/conf/default/disable_ipv6")
		l.must("-n %s link add name to%d up type veth peer name data netns %s", router, i, own)
		l.must("-n %s address add 10.0.%d.1/24 dev to%d", router, i, i)
		l.must("-n %s link set data gso_max_segs 1 up", own) // packets as a wire has them
		for host := 2; host <= 4; host++ {
			l.must("-n %s address add 10.0.%d.%d/24 dev data", own, i, host)
			l.nft("router", fmt.Sprintf("add rule ip lab through ip daddr 10.0.%d.%d counter", i, host))
		}
		l.must("-n %s route add 10.0.0.0/16 via 10.0.%d.1", own, i)
	}
	return l
}

// inside calls f in a namespace, where the sockets that it opens then stay.
func (l lab) inside(name any, f func() error) {
	l.t.Helper()
	namespace, err := os.Open(filepath.Join("/run/netns", l.namespace(name)))
	if err != nil {
		l.t.Fatal(err)
	}
	defer namespace.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = f()
		}
		done <- err
	}()
	if err := <-done; err != nil {
		l.t.Fatal(err)
	}
}

// sysctl turns on a setting, if the kernel has it.
func (l lab) sysctl(name any, setting string) {
	l.inside(name, func() error {
		err := os.WriteFile("/proc/sys/net/"+setting, []byte("1"), 0)
		if errors.Is(err, os.ErrNotExist) {
			return nil
		}
		return err
	})
}

// send carries bytes over a new TCP connection to a host of another site, and returns its address.
func (l routedLab) send(from, to, host, bytes int) (address string) {
	l.t.Helper()
	address = fmt.Sprintf("10.0.%d.%d", to, host)
	var listener net.Listener
	l.inside(to, func() (err error) {
		listener, err = net.Listen("tcp", address+":0")
		return err
	})
	defer listener.Close()
	received := make(chan error, 1)
	go func() {
		c, err := listener.Accept()
		if err == nil {
			_, err = io.Copy(io.Discard, c)
			c.Close()
		}
		received <- err
	}()
	l.inside(from, func() error {
		c, err := net.DialTimeout("tcp", listener.Addr().String(), patience)
		if err != nil {
			return err
		}
		_, err = c.Write(make([]byte, bytes))
		return errors.Join(err, c.Close(), <-received)
	})
	return address
}

// routed gives the IP bytes that have passed to each address so far, and under "" to all.
func (l routedLab) routed() map[string]float64 {
	passed := map[string]float64{}
	rule := regexp.MustCompile(`daddr (\S+) counter packets \d+ bytes (\d+)`)
	for _, match := range rule.FindAllStringSubmatch(l.nft("router", "list chain ip lab through"), -1) {
		bytes, _ := strconv.ParseFloat(match[2], 64)
		passed[match[1]] = bytes
		passed[""] += bytes
	}
	return passed
}

type labRange struct {
	Key    string
	Lo, Hi float64
}

// A routedAnswer is the root's top_dst, over a window that holds the whole test.
type routedAnswer struct {
	Time       time.Time
	Coverage   struct{ Sites int }
	Confidence float64
	WideBy     []string `json:"wide_by"`
	Values     struct{ Bytes labRange }
	Top        []labRange
	Floor      float64

	passed map[string]float64 // by the time that it was read
}

var wholeTest = (patience + time.Minute).String()

// share is the range of a key, or under "" of the total, for each byte that passed.
func (a routedAnswer) share(key string) labRange {
	r := labRange{Hi: a.Floor}
	for _, listed := range append(a.Top, a.Values.Bytes) {
		if listed.Key == key {
			r = listed
		}
	}
	return labRange{key, r.Lo / a.passed[key], r.Hi / a.passed[key]}
}

// reaches reports whether no range falls short of what passed.
func (a routedAnswer) reaches() bool {
	for key := range a.passed {
		if a.share(key).Hi < 1 {
			return false
		}
	}
	return true
}

// until reads answers up to one that will do. None may claim more than has passed.
func (l routedLab) until(watch *runningCommand, done func(routedAnswer) bool) routedAnswer {
	l.t.Helper()
	for {
		var a routedAnswer
		watch.awaitJSON(&a)
		a.passed = l.routed()
		for key := range a.passed {
			if a.share(key).Lo > 1 {
				l.t.Fatalf("the range of %q lies above the traffic: %+v", key, a)
			}
		}
		if done(a) {
			return a
		}
	}
}

func TestSoftflowdSamplesRealTCP(t *testing.T) {
	t.Parallel()
	l := newRoutedLab(t, "softflowd")
	l.node(0, "--flows", "127.0.0.1:2055", "--window", wholeTest)
	watch := l.watch(0, "top_dst")
	// It takes every 13th packet. An even rate could fall in step with the ACKs.
	startCommand(t, "ip", "netns", "exec", l.namespace(0), "sh", "-c",
		"exec softflowd -d -c none -i data -B 16777216 -n 127.0.0.1:2055 -v 9 -s 13 -t maxlife=1 -t expint=1 tcp 2>&1",
	).await("Exporting flows")

	heavy, light := l.send(1, 0, 2, 8e6), l.send(1, 0, 3, 1000)
	a := l.until(watch, func(a routedAnswer) bool {
		l.send(1, 0, 4, 1e6) // softflowd reads its packets only once they fill a block
		return a.share(heavy).Lo > 0.6 && a.share(heavy).Hi >= 1
	})
	if a.share(heavy).Hi > 1.5 || a.share(light).Hi < 1 || a.Confidence != 0.999 || a.WideBy[0] != "sampling" {
		t.Errorf("got %+v", a)
	}
}

func TestARealRouterBetweenCapturingSites(t *testing.T) {
	t.Parallel()
	const sites = 3 // the fourth has no node, so the third shares nothing
	l := newRoutedLab(t)
	for i := range sites {
		l.node(i, "--interface", "data", "--window", wholeTest)
	}
	watch := l.watch(0, "top_dst")
	whole := func(a routedAnswer) bool { return a.Coverage.Sites == sites }
	l.until(watch, whole)

	seenTwice, seenOnce := l.send(1, 0, 2, 1e6), l.send(3, 2, 2, 1e6)
	var effect time.Time
	for i, serves := range []string{"10.0.0.0/24", "10.0.1.0/24", "nothing"} {
		set := l.treeline(0, "serves", "set", labSites[i].name, serves, "--json", "--node", l.host(0)+":7400")
		out, err := set.finish()
		var applied struct{ From time.Time }
		if err := errors.Join(err, json.Unmarshal([]byte(out), &applied)); err != nil {
			t.Fatal(err, &set.stderr)
		}
		effect = applied.From
	}

	// Other metrics than traffic hear of new overlap a tick late, and may be too high until then.
	watch.await(`"overlap".*"overlapping":\["east/a","east/b"\]`)
	a := l.until(watch, func(a routedAnswer) bool { return whole(a) && a.reaches() && a.share(seenTwice).Hi > 1.9 })
	twice, once := a.share(seenTwice), a.share(seenOnce)
	if twice.Lo < 0.9 || once.Lo < 0.9 || once.Hi > 1.1 || !slices.Contains(a.WideBy, "overlap") {
		t.Errorf("with no set-up: %+v", a)
	}

	l.until(watch, func(a routedAnswer) bool { return a.Time.After(effect) })
	owned := l.send(1, 0, 3, 1e6)
	a = l.until(watch, func(a routedAnswer) bool { return whole(a) && a.reaches() })
	if once := a.share(owned); once.Lo < 0.9 || once.Hi > 1.1 {
		t.Errorf("with serves: %+v", a)
	}
}
