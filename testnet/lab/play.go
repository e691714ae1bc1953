//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// A trial is a situation under one congestion control of TCP.
type trial struct {
	situation
	control string
}

func (t trial) String() string {
	if !t.hasTCP {
		return t.name
	}
	return t.name + "-" + t.control
}

// captures are the two directions of the tap, or else the exports.
func (t trial) captures(folder string) []string {
	base := filepath.Join(folder, t.String())
	if t.exports {
		return []string{base + ".ipfix.pcap"}
	}
	return []string{base + ".down.pcap", base + ".up.pcap"}
}

func (t trial) truth(folder string) string { return filepath.Join(folder, t.String()+".truth.json") }

// play runs two windows of calm and one after the change, and leaves a capture and the truth in the folder.
func (t trial) play(ctx context.Context, folder string, window time.Duration) error {
	s := &stage{network: &network{}, fetches: make(chan struct{}, maxFetches)}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	measured, err := t.playOn(s, folder, window)
	err = cmp.Or(context.Cause(s.ctx), err)
	s.fail(nil)
	s.hangUp()
	err = cmp.Or(err, s.recording.Wait())
	s.running.Wait()
	s.close()
	if err != nil {
		return err
	}
	text, err := json.Marshal(measured)
	if err != nil {
		return err
	}
	return os.WriteFile(t.truth(folder), text, 0o644)
}

func (t trial) playOn(s *stage, folder string, window time.Duration) (measured truth, err error) {
	if err := s.build(t.control, t.bottlenecks); err != nil {
		return measured, err
	}
	s.running.Go(s.carry)
	if err := errors.Join(s.serveTCP(), s.serveQUIC()); err != nil {
		return measured, err
	}
	s.begin = time.Now().Add(3 * time.Second).Truncate(time.Second) // once the taps are open
	s.change = s.begin.Add(2 * window)
	s.end = s.change.Add(window)
	measured = truth{Begin: epoch, Window: window}
	recorders := []func(path string) error{s.tapDown, s.tapUp}
	if t.exports {
		recorders, measured.Begin = []func(string) error{s.export}, s.begin
	}
	for i, path := range t.captures(folder) {
		s.recording.Go(func() error {
			err := recorders[i](path)
			if err != nil {
				s.fail(err)
			}
			return err
		})
	}
	t.traffic(s)

	s.until(s.begin)
	measured.Calm, err = s.measure(t.bottlenecks[0], s.change)
	if err != nil {
		return measured, err
	}
	measured.Changed, err = s.measure(t.bottlenecks[0], s.end)
	const few = 1000 // with UDP alone, the clients send only some stray packets
	measured.Late = float64(s.late.Load()) / float64(max(s.carried.Load(), few))
	return measured, err
}
