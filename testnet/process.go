// Package testnet runs many node processes on one machine: live, with traffic
// that the caller supplies and faults that it orders, or as a replay of captures.
//
// Each process is the running executable, started with SiteCommand, which must
// call RunSite. Its standard input is its lifeline: however the parent ends, the
// pipe closes and the process ends too.
//
// The package owns those processes and the faults between them. It signals no
// process that it did not start, and its nodes listen only on loopback.
package testnet

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/treeline-net/treeline/dht"
)

// MaxSites is the most processes in a testnet.
const MaxSites = 256

// SiteCommand is the arguments with which the executable must call RunSite.
var SiteCommand = []string{"testnet", "site"}

// A process is the parent's handle on one node.
type process struct {
	site    dht.Site
	command *exec.Cmd
	orders  *gob.Encoder
	replies *gob.Decoder
	// wait reaps the process, once, and says why it ended.
	wait func() error
}

// startProcess hands the process a file for its history, unless that is nil.
func startProcess(setup setup, history *os.File) (*process, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{site: setup.Site, command: exec.Command(executable, SiteCommand...)}
	// It logs nothing, so only a crash can appear on standard error.
	p.command.Stderr, p.command.SysProcAttr = os.Stderr, tiedToParent()
	if setup.Replay != "" {
		// In replay the reader and the engine take turns, so a second thread would only spin.
		p.command.Env = append(os.Environ(), "GOMAXPROCS=1")
	}
	if history != nil {
		setup.KeepsHistory, p.command.ExtraFiles = true, []*os.File{history}
	}
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start a process for site %s: %w", p.site, err)
	}
	p.orders, p.replies = gob.NewEncoder(stdin), gob.NewDecoder(bufio.NewReader(stdout))
	p.wait = sync.OnceValue(func() error {
		_ = p.command.Wait() // the state says the same
		return fmt.Errorf("the process of site %s has ended: %v", p.site, p.command.ProcessState)
	})
	_ = p.orders.Encode(setup) // if the process has died, its first reply says why
	return p, nil
}

// ask sends an order and waits for the reply.
func (p *process) ask(o order) (reply, error) {
	_ = p.orders.Encode(o) // as above
	return p.reply()
}

func (p *process) reply() (reply, error) {
	var r reply
	if err := p.replies.Decode(&r); err != nil {
		p.kill()
		return r, p.wait()
	}
	if r.Failure != "" {
		return r, fmt.Errorf("site %s: %s", p.site, r.Failure)
	}
	return r, nil
}

func (p *process) kill() { _ = p.command.Process.Kill() } // it fails only if the process has ended

func stopAll(processes []*process) {
	for _, p := range processes {
		p.kill()
	}
	for _, p := range processes {
		_ = p.wait() // killed, as intended
	}
}
