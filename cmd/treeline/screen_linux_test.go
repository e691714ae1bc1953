package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// startInTerminal runs the program on a pseudo-terminal of 80 by 24, and returns its keyboard.
func startInTerminal(t *testing.T, args ...string) (*runningCommand, *os.File) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { keyboard.Close() })
	fd := int(keyboard.Fd())
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err := errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80})); err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	c := newRunningCommand(t, "treeline", args...)
	c.Env = append(c.Env, "TERM=xterm")
	c.Stdin, c.Stdout, c.SysProcAttr = terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	c.lines = bufio.NewScanner(keyboard)
	c.lines.Split(bufio.ScanWords) // a screen is not drawn in lines
	return c, keyboard
}

func TestTopOnATerminal(t *testing.T) {
	n := startSmallTestnet(t)
	for _, key := range []string{"\x03", "q"} {
		top, keyboard := startInTerminal(t, "top", "--node", n.Nodes[0].Listen)
		top.await("hitters")
		if key == "q" {
			n.interrupt()
			top.await("LIVE:")
		}
		if _, err := keyboard.WriteString(key); err != nil {
			t.Fatal(err)
		}
		top.await(`\x1b\[\?1049l`) // back from the alternate screen
		if _, err := top.finish(); err != nil || top.stderr.Len() > 0 {
			t.Errorf("after the key %q: %v\n%s", key, err, &top.stderr)
		}
	}
}
