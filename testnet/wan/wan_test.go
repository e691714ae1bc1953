package wan

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
)

const peer = "127.0.0.1:1"

// arrives reports whether the text can be read within a time, which is virtual.
func arrives(t *testing.T, conn net.Conn, text string, within time.Duration) bool {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(within))
	got := make([]byte, len(text))
	_, err := io.ReadFull(conn, got)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	if err != nil || string(got) != text {
		t.Fatalf("read %q, %v; want %q", got, err, text)
	}
	return true
}

func TestAConnectionIsDelayedAndCutAndLosesNothing(t *testing.T) {
	// The test also fails if any goroutine of the connection is left.
	clocktest.Run(t, func(t *testing.T) {
		n := New()
		far, remote := net.Pipe()
		local := n.connect(peer, far)
		say := func(conn net.Conn, text string) { _, _ = io.WriteString(conn, text) }

		n.Set(map[string]Path{peer: {Delay: time.Second}})
		for from, to := range map[net.Conn]net.Conn{local: remote, remote: local} {
			say(from, "a")
			say(from, "b")
			if arrives(t, to, "ab", 999*time.Millisecond) || !arrives(t, to, "ab", 2*time.Millisecond) {
				t.Error("two writes did not take the delay, once")
			}
		}

		n.Set(map[string]Path{peer: {CutIn: true}})
		say(local, "out")
		say(remote, "in")
		if !arrives(t, remote, "out", time.Second) || arrives(t, local, "in", time.Hour) {
			t.Error("a cut inward did not stop just what comes in")
		}
		n.Set(map[string]Path{peer: {CutOut: true}})
		if !arrives(t, local, "in", time.Second) {
			t.Error("what the cut held up did not follow")
		}
		say(local, "last")
		_ = local.Close()
		if arrives(t, remote, "last", time.Hour) {
			t.Error("it crossed a cut outward")
		}
		n.Set(nil)
		_ = remote.SetReadDeadline(time.Time{})
		if rest, err := io.ReadAll(remote); string(rest) != "last" || err != nil {
			t.Errorf("after healing: %q, %v", rest, err)
		}
	})
}

func TestADialFailsOverACutOrToAVacantPort(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		for _, path := range []Path{{CutIn: true}, {CutOut: true}, {Vacant: true}} {
			n := New()
			n.Set(map[string]Path{peer: path})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			_, err := n.Dial(ctx, peer)
			if cancel(); err == nil || errors.Is(err, context.DeadlineExceeded) == path.Vacant {
				t.Errorf("%+v: a dial gave %v", path, err)
			}
		}
	})
}
