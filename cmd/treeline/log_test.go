//go:build unix

package main

import (
	"io"
	"sync"
	"testing"
)

// A drainedLog is read as soon as it is written, since a node whose pipe is full stands still.
type drainedLog struct {
	grown sync.Cond
	text  []byte
	read  int
	ended bool
}

// drain begins to read a pipe, and shows all that came if the test fails.
func drain(t *testing.T, site string, pipe io.Reader) *drainedLog {
	l := &drainedLog{grown: sync.Cond{L: new(sync.Mutex)}}
	go func() {
		_, _ = io.Copy(l, pipe) // it fails when the node has been waited for
		l.change(func() { l.ended = true })
	}()
	t.Cleanup(func() {
		if t.Failed() {
			l.change(func() { t.Logf("the log of %s:\n%s", site, l.text) })
		}
	})
	return l
}

func (l *drainedLog) change(f func()) {
	l.grown.L.Lock()
	defer l.grown.L.Unlock()
	f()
	l.grown.Broadcast()
}

func (l *drainedLog) Write(p []byte) (int, error) {
	l.change(func() { l.text = append(l.text, p...) })
	return len(p), nil
}

func (l *drainedLog) Read(p []byte) (int, error) {
	l.grown.L.Lock()
	defer l.grown.L.Unlock()
	for l.read == len(l.text) {
		if l.ended {
			return 0, io.EOF
		}
		l.grown.Wait()
	}
	n := copy(p, l.text[l.read:])
	l.read += n
	return n, nil
}
