package live_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const patience = time.Minute

// A host is a network namespace, held by a thread of its own. It has no path to
// anywhere else, and goes with that thread.
type host struct {
	t      *testing.T
	thread int
	calls  chan func()
}

func newHost(t *testing.T) *host {
	h := &host{t: t, calls: make(chan func())}
	made := make(chan error)
	go func() {
		runtime.LockOSThread()
		h.thread = unix.Gettid()
		made <- unix.Unshare(unix.CLONE_NEWNET)
		for call := range h.calls {
			call()
		}
	}()
	t.Cleanup(func() { close(h.calls) })
	err := <-made
	if err == nil {
		_, err = exec.LookPath("tc")
	}
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("it needs iproute2, and the right to make network namespaces: %v", err)
	}
	// Without IPv6 a link carries nothing unasked. A kernel that lacks it has no such file.
	_ = h.try(func() error { return os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0) })
	return h
}

// try calls f in the namespace, where the sockets that it opens then stay.
func (h *host) try(f func() error) error {
	done := make(chan error)
	h.calls <- func() { done <- f() }
	return <-done
}

// inside is try for a result that the test cannot do without.
func inside[T any](h *host, open func() (T, error)) (result T) {
	h.t.Helper()
	if err := h.try(func() (err error) { result, err = open(); return err }); err != nil {
		h.t.Fatal(err)
	}
	return result
}

func (h *host) run(format string, args ...any) string {
	h.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	return inside(h, func() (string, error) {
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%v: %w: %s", words, err, out)
		}
		return string(out), err
	})
}

// wire joins two hosts by a link that has the same name at both.
func (h *host) wire(name string, other *host) {
	h.t.Helper()
	h.run("ip link add name %s up type veth peer name %s netns %d", name, name, other.thread)
	other.run("ip link set dev %s up", name)
}

// sender returns a function that puts frames on a link as they are.
func (h *host) sender(name string) func(frame []byte) {
	socket := inside(h, func() (int, error) { return unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0) })
	h.t.Cleanup(func() { unix.Close(socket) })
	to := &unix.SockaddrLinklayer{Ifindex: inside(h, func() (*net.Interface, error) { return net.InterfaceByName(name) }).Index}
	return func(frame []byte) {
		if err := unix.Sendto(socket, frame, 0, to); err != nil {
			h.t.Fatal(err)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
