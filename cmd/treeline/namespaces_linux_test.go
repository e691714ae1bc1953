package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// Each site sees the same packets in every second, so a full window's bytes are
// known wherever it begins. No two sets of sites add up to the same.
const labPackets, labWindow = 20, 2

var labSites = []struct {
	name string
	size int
}{{"east/a", 100}, {"east/b", 200}, {"west/c", 400}, {"west/d", 800}}

// A lab is a network namespace for each site, and one for the bridge between
// them. None has a path to anywhere else.
type lab struct {
	t      *testing.T
	secret string
}

func (l lab) namespace(name any) string {
	return fmt.Sprintf("treeline-%d-%s-%v", os.Getpid(), l.t.Name(), name)
}

func (lab) host(site int) string { return fmt.Sprint("192.0.2.", site+1) }

func newLab(t *testing.T, programs ...string) lab {
	needs(t, append(programs, "ip", "nft")...)
	l := lab{t, filepath.Join(t.TempDir(), "secret")}
	bridge := l.add("bridge")
	l.needs("-n %s link add name lab up type bridge", bridge)
	for i := range labSites {
		own := l.add(i)
		l.needs("-n %s link add name port%d master lab up type veth peer name wire netns %s", bridge, i, own)
		l.must("-n %s address add %s/24 dev wire", own, l.host(i))
		l.must("-n %s link set wire up", own)
		l.must("-n %s link set lo up", own)
		l.needs("netns exec %s nft add table ip lab ; add chain ip lab in { type filter hook input priority 0 ; }", own)
	}
	if _, err := startCommand(t, "treeline", "keygen", "--out", l.secret).finish(); err != nil {
		t.Fatal(err)
	}
	return l
}

// needs is for commands that fail for want of privilege, or of the kernel's support.
func (l lab) needs(format string, args ...any) {
	if _, err := l.ip(format, args...); err != nil {
		l.t.Skipf("this machine does not allow it: %v", err)
	}
}

func (l lab) add(name any) (namespace string) {
	l.needs("netns add %s", l.namespace(name))
	l.t.Cleanup(func() { l.must("netns delete %s", l.namespace(name)) })
	return l.namespace(name)
}

func (lab) ip(format string, args ...any) (string, error) {
	command := fmt.Sprintf(format, args...)
	out, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("ip %s: %w: %s", command, err, out)
	}
	return string(out), err
}

func (l lab) must(format string, args ...any) string {
	l.t.Helper()
	out, err := l.ip(format, args...)
	if err != nil {
		l.t.Fatal(err)
	}
	return out
}

func (l lab) nft(site any, command string) string {
	l.t.Helper()
	return l.must("netns exec %s nft %s", l.namespace(site), command)
}

// dropping reports whether a rule has dropped packets at every site.
func (l lab) dropping() bool {
	for i := range labSites {
		if !regexp.MustCompile(`counter packets [1-9]`).MatchString(l.nft(i, "list chain ip lab in")) {
			return false
		}
	}
	return true
}

func (l lab) heal() {
	for i := range labSites {
		l.nft(i, "flush chain ip lab in")
	}
}

func (l lab) treeline(site int, args ...string) *runningCommand {
	inside := []string{"netns", "exec", l.namespace(site), "treeline"}
	return startCommand(l.t, "ip", slices.Concat(inside, args, []string{"--secret-file", l.secret})...)
}

func (l lab) steadyFeed(site int) (flags []string) {
	var c packettest.Capture
	for at := time.Duration(0); at < 2*patience; at += time.Second / labPackets {
		c.UDPFrom(uint16(50000+labSites[site].size), at, labSites[site].size)
	}
	file := filepath.Join(l.t.TempDir(), "steady.pcap")
	if err := os.WriteFile(file, c.Pcap(), 0o600); err != nil {
		l.t.Fatal(err)
	}
	return []string{"--read", file, "--keep-duplicates", "--window", fmt.Sprint(labWindow, "s")}
}

func (l lab) node(site int, flags ...string) {
	l.treeline(site, append([]string{
		"node", "--site", labSites[site].name, "--data", l.t.TempDir(),
		"--listen", l.host(site) + ":7400", "--gossip", l.host(site) + ":7401", "--join", l.host(0) + ":7401",
	}, flags...)...)
}

// watch follows a metric of the root, as soon as a site's node is up.
func (l lab) watch(site int, metric string) *runningCommand {
	address := l.host(site) + ":7400"
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		c := l.treeline(site, "status", "--node", address)
		if _, err := c.finish(); err == nil {
			return l.treeline(site, "watch", metric, "--json", "--node", address)
		} else if time.Now().After(deadline) {
			l.t.Fatalf("%s: %s", labSites[site].name, &c.stderr)
		}
	}
}

// A labAnswer is the root's traffic.
type labAnswer struct {
	Time     time.Time
	Coverage struct {
		Sites, Expected, Warming int
		Missing                  []string
	}
	Values struct{ Bytes struct{ Lo, Hi int } }
}

// await judges every answer of a watch, up to a new one that misses just these sites.
func (l lab) await(watch *runningCommand, missing ...string) {
	l.t.Helper()
	for began := time.Now(); ; {
		if a := l.next(watch); a.Time.After(began) && a.Coverage.Warming == 0 && a.Coverage.Expected == len(labSites) && slices.Equal(a.Coverage.Missing, missing) {
			return
		}
	}
}

func (l lab) next(watch *runningCommand) (a labAnswer) {
	l.t.Helper()
	line, exact := watch.await(""), 0
	if err := json.Unmarshal([]byte(line), &a); err != nil {
		l.t.Fatal(err)
	}
	for _, site := range labSites {
		if !slices.Contains(a.Coverage.Missing, site.name) {
			exact += labWindow * labPackets * site.size
		}
	}
	// At the start an answer may be over less than a window, or fewer sites than it names.
	full := a.Coverage.Warming == 0 && a.Coverage.Expected == len(labSites)
	if exact < a.Values.Bytes.Lo || full && a.Values.Bytes.Hi < exact {
		l.t.Errorf("the bytes are %d, but the answer is %s", exact, line)
	}
	return a
}

func TestARealCutAndRealLossBetweenNamespaces(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for i := range labSites {
		l.node(i, l.steadyFeed(i)...)
	}
	east, west := l.watch(0, "traffic"), l.watch(3, "traffic")
	awaitWhole := func() {
		t.Helper()
		l.await(east)
		l.await(west)
	}
	awaitWhole()

	for i := range labSites {
		far := 2 - i/2*2 // the other zone's first site
		l.nft(i, fmt.Sprintf("add rule ip lab in ip saddr { %s, %s } counter drop", l.host(far), l.host(far+1)))
	}
	l.await(east, "west/c", "west/d")
	l.await(west, "east/a", "east/b")
	l.heal()
	awaitWhole()

	for i := range labSites {
		l.nft(i, "add rule ip lab in iifname wire numgen random mod 100 < 20 counter drop")
	}
	for answers := 0; answers < 10 || !l.dropping(); answers++ {
		l.next(east)
		l.next(west)
	}
	l.heal()
	awaitWhole()
}
