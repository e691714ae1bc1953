//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A truth is what happened at a situation's first bottleneck. Nothing of Treeline has a part in measuring it.
type truth struct {
	Begin   time.Time     // in the capture
	Window  time.Duration // the calm lasted two, and what followed one
	Calm    phase
	Changed phase
	// Late is the share of the clients' packets that the lab itself held up. TCP may then resend for no cause.
	Late float64
}

// A phase is measured by the queue's own counters, and by probes that wait in that queue.
type phase struct {
	Used    float64       // the share of the rate
	Dropped float64       // the share of the packets
	RTT     time.Duration // the probes' median; 0 if none arrived
}

// congested says whether the change doubled the round trip, or added a loss of 2%, at a full bottleneck.
func (t truth) congested() bool {
	return t.Changed.Used > 0.8 && (t.Changed.RTT > 2*t.Calm.RTT || t.Changed.Dropped > t.Calm.Dropped+0.02)
}

// measure watches a bottleneck from now until end.
func (s *stage) measure(b bottleneck, end time.Time) (p phase, err error) {
	before, err := s.firstQueue()
	if err != nil {
		return p, err
	}
	start := time.Now()
	p.RTT, err = s.probe(b.clients.Addr(), end)
	if err != nil {
		return p, err
	}
	after, err := s.firstQueue()
	if err != nil {
		return p, err
	}
	p.Used = 8 * float64(after.Bytes-before.Bytes) / time.Since(start).Seconds() / float64(b.rate)
	dropped := after.Drops - before.Drops
	p.Dropped = float64(dropped) / float64(max(dropped+after.Packets-before.Packets, 1))
	return p, nil
}

// probe returns the median round trip to a client, until end: the way down as the kernel stamps it, and the distance.
func (s *stage) probe(to netip.Addr, end time.Time) (time.Duration, error) {
	const every = 200 * time.Millisecond
	sender, err := listenUDP(s.servers, server, probePort)
	if err != nil {
		return 0, err
	}
	defer s.hold(sender)()
	receiver, err := listenUDP(s.clients, to, 0)
	if err != nil {
		return 0, err
	}
	defer s.hold(receiver)()
	if err := errors.Join(stampArrivals(receiver), receiver.SetDeadline(end)); err != nil {
		return 0, err
	}
	s.running.Go(func() {
		for next := time.Now(); next.Before(end) && s.until(next); next = next.Add(every) {
			now := binary.BigEndian.AppendUint64(nil, uint64(time.Now().UnixNano()))
			_, _ = sender.WriteTo(now, receiver.LocalAddr()) // a probe may be lost
		}
	})
	var trips []time.Duration
	for {
		way, err := readProbe(receiver)
		if err != nil {
			break
		}
		trips = append(trips, way+distance)
	}
	if len(trips) == 0 {
		return 0, nil
	}
	slices.Sort(trips)
	return trips[len(trips)/2], nil
}

func stampArrivals(conn *net.UDPConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var refused error
	err = raw.Control(func(fd uintptr) { refused = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) })
	return errors.Join(err, refused)
}

// readProbe returns how long the next probe was on its way.
func readProbe(conn *net.UDPConn) (time.Duration, error) {
	sent, control := make([]byte, 8), make([]byte, 64)
	_, size, _, _, err := conn.ReadMsgUDP(sent, control)
	if err != nil {
		return 0, err
	}
	_, stamp, _, err := unix.ParseOneSocketControlMessage(control[:size])
	if err != nil {
		return 0, err
	}
	var arrived unix.Timespec
	_, err = binary.Decode(stamp, binary.NativeEndian, &arrived)
	return time.Duration(arrived.Nano() - int64(binary.BigEndian.Uint64(sent))), err
}
