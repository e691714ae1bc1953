//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/treeline-net/treeline/node/input/live"
	"github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/packet"
)

const collectorPort = 4739

// epoch is when every capture of packets begins. It is on the minute, so that the rows of analyze line up with
// the phases. Exports carry times of their own, so theirs are left as they were.
var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

var errTapLost = errors.New("the tap lost frames; this machine is too busy")

// A recording is one file of a capture.
type recording struct {
	path string
	link layers.LinkType
	// next sets f to the next frame, or fails if there is none just now.
	next  func(f *packet.Frame) error
	keep  func(*packet.Packet) bool
	shift time.Duration // is added to each frame's time
}

// tapDown captures the downloads ahead of the bottlenecks, as a mirror port in a carrier's core does.
func (s *stage) tapDown(path string) error {
	keep := func(p *packet.Packet) bool { return p.Src.IP(p.IPv6) == server && p.SrcPort != probePort }
	return s.tap(s.servers, "wan", recording{path, layers.LinkTypeEthernet, nil, keep, epoch.Sub(s.begin)})
}

// tapUp captures the clients' packets as they set out, and stamps them with the time at which they are due at
// that mirror port. A busy machine delivers them later, which would look like a queue that is not there.
func (s *stage) tapUp(path string) error {
	keep := func(p *packet.Packet) bool { return p.Dst.IP(p.IPv6) == server }
	return s.tap(s.clients, "uplink", recording{path, layers.LinkTypeRaw, nil, keep, epoch.Sub(s.begin) + distance})
}

func (s *stage) tap(in namespace, name string, r recording) error {
	var capture *live.Capture
	err := in.do(func() (err error) {
		capture, err = live.Open([]string{name})
		return err
	})
	if err != nil {
		return err
	}
	defer capture.Close()
	r.next = capture.Next
	err = s.write(r)
	if capture.Interfaces()[0].Dropped > 0 {
		return errTapLost
	}
	return err
}

// export has softflowd meter both directions at the servers, and captures its datagrams.
func (s *stage) export(path string) error {
	collector, err := listenUDP(s.servers, netip.MustParseAddr("127.0.0.1"), collectorPort)
	if err != nil {
		return err
	}
	defer s.hold(collector)()
	exporter := exec.CommandContext(s.ctx, "softflowd", "-d", "-c", "none", "-i", "wan", "-v", "10", "-A", "milli",
		"-n", collector.LocalAddr().String(), "-t", "maxlife=5", "-t", "expint=1", "tcp")
	exporter.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := s.servers.do(exporter.Start); err != nil {
		return err
	}
	s.running.Go(func() { s.fail(fmt.Errorf("softflowd ended: %w", exporter.Wait())) })
	datagram := make([]byte, 1<<16)
	next := func(f *packet.Frame) error {
		size, err := collector.Read(datagram)
		if err != nil {
			return err
		}
		frame := netflowtest.Frame(datagram[:size])
		*f = packet.Frame{Time: time.Now().UnixNano(), Link: packet.LinkEthernet, Data: frame, Length: len(frame)}
		return nil
	}
	return s.write(recording{path, layers.LinkTypeEthernet, next, func(*packet.Packet) bool { return true }, 0})
}

// write stores the frames of the play.
func (s *stage) write(r recording) error {
	file, err := os.Create(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriter(file)
	pcap := pcapgo.NewWriter(buffered)
	err = pcap.WriteFileHeader(1<<16, r.link)
	var f packet.Frame
	var p packet.Packet
	for err == nil && f.Time < s.end.UnixNano() {
		if r.next(&f) != nil {
			if !s.until(time.Now().Add(50 * time.Millisecond)) {
				break
			}
			continue
		}
		at := time.Unix(0, f.Time)
		if at.Before(s.begin) || !at.Before(s.end.Add(-distance)) || packet.Decode(&f, &p) != packet.IP || !r.keep(&p) {
			continue
		}
		info := gopacket.CaptureInfo{Timestamp: at.Add(r.shift), CaptureLength: len(f.Data), Length: f.Length}
		err = pcap.WritePacket(info, f.Data)
	}
	return errors.Join(err, buffered.Flush(), file.Close())
}
