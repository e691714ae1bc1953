//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const ownNamespace = "/proc/thread-self/ns/net"

// A namespace is a network namespace with no name. Only this process holds it, so the kernel
// removes it when the process ends, however that happens.
type namespace struct{ file *os.File }

func newNamespace() (n namespace, err error) {
	unshare := func() error { return unix.Unshare(unix.CLONE_NEWNET) }
	err = visit(unshare, func() (err error) {
		n.file, err = os.Open(ownNamespace)
		return err
	})
	if err != nil {
		return n, fmt.Errorf("cannot make a network namespace, which needs root: %w", err)
	}
	return n, nil
}

// do calls f inside the namespace. The sockets that f opens, and the processes that it starts, stay there.
func (n namespace) do(f func() error) error {
	return visit(func() error { return enter(n.file) }, f)
}

// visit moves this thread to another namespace for the time of f.
func visit(move, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(ownNamespace)
	if err != nil {
		return err
	}
	defer home.Close()
	if err := move(); err != nil {
		return err
	}
	defer func() {
		if err := enter(home); err != nil {
			panic(err) // other goroutines would run in the wrong network
		}
	}()
	return f()
}

func enter(namespace *os.File) error {
	defer runtime.KeepAlive(namespace)
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}

// path names the namespace to another program.
func (n namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

// batch gives ip or tc its commands, and returns what it prints.
func (n namespace) batch(program string, commands ...string) (out []byte, err error) {
	command := exec.Command(program, "-json", "-stats", "-batch", "-")
	command.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	err = n.do(func() (err error) {
		out, err = command.Output()
		return err
	})
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %q: %s", program, commands, failed.Stderr)
	}
	return out, err
}

// set writes a setting under /proc/sys/net.
func (n namespace) set(name, value string) error {
	return n.do(func() error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) })
}

// tun makes an interface whose IP packets are read from the file, and written to it.
func (n namespace) tun(name string) (file *os.File, err error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	err = n.do(func() error {
		fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("/dev/net/tun: %w", err)
		}
		if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
			return errors.Join(err, unix.Close(fd))
		}
		file = os.NewFile(uintptr(fd), name)
		return nil
	})
	return file, err
}
