package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The lab's last two sites are in cabinets. Each is behind a router of its own, which
// has its address on the bridge.

// hide puts a site behind NAT with random ports. Its router lets only one TCP port out.
func (l lab) hide(site, port int) (router string) {
	router, own := l.add(fmt.Sprint("router", site)), l.namespace(site)
	l.must("-n %s link set wire netns %s", own, router)
	l.must("-n %s address add %s/24 dev wire", router, l.host(site))
	l.must("-n %s link add name inside up type veth peer name wire netns %s", router, own)
	l.must("-n %s address add 10.0.0.1/24 dev inside", router)
	l.must("-n %s address add 10.0.0.2/24 dev wire", own)
	l.must("-n %s link set wire up", router)
	l.must("-n %s link set wire up", own)
	l.must("-n %s route add default via 10.0.0.1", own)
	l.within(router, func() error { return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
	l.needs("netns exec %s nft add table ip lab"+
		" ; add chain ip lab nat { type nat hook postrouting priority 100 ; }"+
		" ; add rule ip lab nat oifname wire masquerade fully-random"+
		" ; add chain ip lab through { type filter hook forward priority 0 ; policy drop ; }"+
		" ; add rule ip lab through ct state established accept"+
		" ; add rule ip lab through iifname inside tcp dport %d accept", router, port)
	return router
}

// within calls f on a thread that has entered a namespace, and that ends with it.
func (l lab) within(namespace string, f func() error) {
	l.t.Helper()
	if err := inNamespace(namespace, f); err != nil {
		l.t.Fatal(err)
	}
}

func inNamespace(namespace string, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		handle, err := os.Open(filepath.Join("/run/netns", namespace))
		if err == nil {
			defer handle.Close()
			err = unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET)
		}
		if err == nil {
			err = f()
		}
		done <- err
	}()
	return <-done
}

// serveProxy runs an HTTP proxy on the bridge. What it carries takes a delay each way, since
// not every kernel has netem.
func (l lab) serveProxy(address string, delay time.Duration) {
	bridge := l.namespace("bridge")
	l.must("-n %s address add %s/24 dev lab", bridge, strings.Split(address, ":")[0])
	var listener net.Listener
	l.within(bridge, func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	})
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var far net.Conn
		err := inNamespace(bridge, func() (err error) {
			far, err = net.DialTimeout("tcp", r.Host, time.Second)
			return err
		})
		if err != nil || r.Method != http.MethodConnect {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		time.Sleep(2 * delay)
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go copyLate(far, near, delay)
		copyLate(near, far, delay)
	})}
	context.AfterFunc(l.t.Context(), func() { server.Close() })
	go func() { _ = server.Serve(listener) }()
}

func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 1400); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			pieces <- piece{slices.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // its reader then fails too
	}
	to.Close()
}

// invited starts a site's node, which is given no secret.
func (l lab) invited(site int, proxy string, flags ...string) *runningCommand {
	invitation, err := startCommand(l.t, "treeline", "invite", labSites[site].name, "--secret-file", l.secret).finish()
	file := filepath.Join(l.t.TempDir(), "invitation")
	if err != nil || os.WriteFile(file, []byte(invitation), 0o600) != nil {
		l.t.Fatal("no invitation: ", err)
	}
	return startCommand(l.t, "ip", slices.Concat([]string{
		"netns", "exec", l.namespace(site), "env", "HTTPS_PROXY=" + proxy, "NO_PROXY=", "no_proxy=",
		"treeline", "node", "--site", labSites[site].name, "--data", l.t.TempDir(), "--invitation-file", file,
	}, l.steadyFeed(site), flags)...)
}

// awaitOutput repeats a command at the second site until it prints all the words.
func (l lab) awaitOutput(command string, words ...string) {
	l.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		c := l.treeline(1, append(strings.Fields(command), "--node", l.host(1)+":7400")...)
		out, _ := c.finish()
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(out, word) }) {
			return
		} else if time.Now().After(deadline) {
			l.t.Fatalf("%s lacks one of %q:\n%s%s", command, words, out, &c.stderr)
		}
	}
}

func TestCabinetsBehindNATAndAProxyBetweenNamespaces(t *testing.T) {
	t.Parallel()
	const proxy = "192.0.2.100:3128"
	l := newLab(t, "tc")
	natted, thin := l.hide(2, 7400), l.hide(3, 3128)
	for _, port := range []string{"wire", "inside"} {
		l.needs("netns exec %s tc qdisc add dev %s root tbf rate 128kbit burst 3000 latency 1s", thin, port)
	}
	l.serveProxy(proxy, 300*time.Millisecond)
	full := func(host string) []string {
		return []string{"--listen", host + ":7400", "--gossip", host + ":7401", "--join", l.host(0) + ":7401"}
	}
	relay := l.invited(0, "", full(l.host(0))...)
	l.invited(1, "", full(l.host(1))...)
	watch := l.watch(1, "traffic")

	// First it is set up as if it could be called.
	l.must("netns exec %s nft insert rule ip lab through iifname inside tcp dport 7401 accept", natted)
	mistaken := l.invited(2, "", full("10.0.0.2")...)
	l.awaitOutput("sites --zone west/c", "unreachable")
	signalProcess(t, mistaken.Process.Pid, unix.SIGINT)
	_, _ = mistaken.finish()
	if log := mistaken.stderr.String(); !strings.Contains(log, "Behind NAT, give it --dial-out") || strings.Contains(log, "clock skew") {
		t.Errorf("it does not know what is wrong:\n%s", log)
	}

	l.invited(2, "", "--dial-out", l.host(0)+":7400")
	l.invited(3, "http://"+proxy, "--dial-out", l.host(0)+":7400")
	l.await(watch)
	l.awaitOutput("query traffic --zone west", "2 of 2 sites")
	l.awaitOutput("query traffic --by site", "4 of 4 sites", "west/c", "west/d")
	l.awaitOutput("ask bytes --by site --since 1m", "west/c", "west/d")
	l.awaitOutput("status --site west/d", "dials out to east/a")

	if err := relay.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	l.await(watch, "east/a")
	l.awaitOutput("sites revoke west/c", "is revoked")
	l.await(watch, "east/a", "west/c")
}
