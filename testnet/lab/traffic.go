//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	webPort, streamPort, probePort = 443, 554, 9

	endless     = 1 << 30 // bytes: more than a run can carry
	maxFetches  = 512     // at once
	requestSize = 200
)

// A stage is a network while a situation plays. All its traffic stops when ctx ends.
type stage struct {
	*network
	ctx                context.Context
	fail               context.CancelCauseFunc
	begin, change, end time.Time
	tcp, quic          dialer
	fetches            chan struct{}
	running            sync.WaitGroup
	recording          errgroup.Group
}

// A dialer opens a stream from a client to the server.
type dialer func(from netip.Addr) (io.ReadWriteCloser, error)

func anyClient() netip.Addr { return client(rand.IntN(cells * clientsPerCell)) }

func within(most time.Duration) time.Duration { return rand.N(most) }

// until waits for a time, and reports whether the play goes on.
func (s *stage) until(t time.Time) bool {
	select {
	case <-time.After(time.Until(t)):
	case <-s.ctx.Done():
	}
	return s.ctx.Err() == nil
}

// hold closes c when the play ends, or else when the result is called.
func (s *stage) hold(c io.Closer) (release func()) {
	stop := context.AfterFunc(s.ctx, func() { c.Close() })
	return func() {
		stop()
		c.Close()
	}
}

// browse fetches pages of a size, each in a session of its own, at random times from start on.
func (s *stage) browse(dial dialer, start time.Time, perSecond float64, size int, who func() netip.Addr) {
	s.running.Go(func() {
		for next := start; s.until(next); {
			s.running.Go(func() { s.fetch(dial, who(), size) })
			next = next.Add(time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)))
		}
	})
}

// download takes all that it can get, from the change on.
func (s *stage) download(dial dialer, from netip.Addr) {
	s.running.Go(func() {
		for s.until(s.change.Add(within(time.Second))) {
			s.fetch(dial, from, endless)
		}
	})
}

// fetch may fail, as in any congested network. The truth shows whether the situation came about.
func (s *stage) fetch(dial dialer, from netip.Addr, size int) {
	select {
	case s.fetches <- struct{}{}:
		defer func() { <-s.fetches }()
	default:
		return
	}
	stream, err := dial(from)
	if err != nil {
		return
	}
	defer s.hold(stream)()
	_ = request(stream, size)
}

// view holds one session. It fetches two small pieces a second, and all that it can from the change on.
func (s *stage) view(from netip.Addr) {
	const piece, every = 2896, 500 * time.Millisecond
	s.running.Go(func() {
		next := s.begin.Add(within(every))
		s.until(next)
		stream, err := s.tcp(from)
		if err != nil {
			s.fail(err)
			return
		}
		defer s.hold(stream)()
		for s.until(next) && next.Before(s.change) && request(stream, piece) == nil {
			next = next.Add(every)
		}
		_ = request(stream, endless)
	})
}

// request asks for so many bytes, and reads them.
func request(stream io.ReadWriter, size int) error {
	var question [requestSize]byte
	binary.BigEndian.PutUint32(question[:], uint32(size))
	if _, err := stream.Write(question[:]); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, stream, int64(size))
	return err
}

var zeros [32 << 10]byte

// answer serves requests until the stream ends.
func answer(stream io.ReadWriter) {
	var question [requestSize]byte
	for {
		if _, err := io.ReadFull(stream, question[:]); err != nil {
			return
		}
		for left := int(binary.BigEndian.Uint32(question[:])); left > 0; left -= len(zeros) {
			if _, err := stream.Write(zeros[:min(left, len(zeros))]); err != nil {
				return
			}
		}
	}
}

// serveTCP uses the kernel's TCP at both ends.
func (s *stage) serveTCP() error {
	address := netip.AddrPortFrom(server, webPort)
	var listener net.Listener
	err := s.servers.do(func() (err error) {
		listener, err = net.Listen("tcp4", address.String())
		return err
	})
	if err != nil {
		return err
	}
	s.hold(listener)
	s.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				s.fail(err)
				return
			}
			s.running.Go(func() {
				defer s.hold(conn)()
				answer(conn)
			})
		}
	})
	s.tcp = func(from netip.Addr) (conn io.ReadWriteCloser, err error) {
		err = s.clients.do(func() (err error) {
			conn, err = new(net.Dialer).DialTCP(s.ctx, "tcp4", netip.AddrPortFrom(from, 0), address)
			return err
		})
		return conn, err
	}
	return nil
}

func listenUDP(in namespace, address netip.Addr, port uint16) (conn *net.UDPConn, err error) {
	err = in.do(func() (err error) {
		conn, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
		return err
	})
	return conn, err
}

// datagrams sends UDP to the viewers, at one rate in bit/s and from the change on at another, whatever is lost.
func (s *stage) datagrams(calm, changed float64) {
	const size, headers, port = 1400, 28, 50000
	// The clients read nothing. Their socket only keeps the kernel from refusing the datagrams.
	sink, err := listenUDP(s.clients, netip.IPv4Unspecified(), port)
	if err != nil {
		s.fail(err)
		return
	}
	s.hold(sink)
	source, err := listenUDP(s.servers, server, streamPort)
	if err != nil {
		s.fail(err)
		return
	}
	s.hold(source)
	s.running.Go(func() {
		rate, datagram := calm, make([]byte, size)
		for i, next := 0, s.begin; s.until(next); i++ {
			binary.BigEndian.PutUint64(datagram, uint64(i))
			if _, err := source.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(client(i%viewers), port)); err != nil {
				s.fail(err)
			}
			if next.After(s.change) {
				rate = changed
			}
			next = next.Add(time.Duration(8 * (size + headers) / rate * float64(time.Second)))
		}
	})
}
