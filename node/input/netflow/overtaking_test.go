package netflow_test

import (
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

// A process numbers its messages as its version prescribes.
type process struct{ x.Stream }

func (s *process) send(records int, sets ...[]byte) []byte {
	message := s.Message(sets...)
	if s.Version == 9 {
		records = 1
	}
	s.Sequence += records
	return message
}

func (s *process) state(rate int) []byte {
	template, data := s.Options(300, system, number(34, rate))
	return s.send(1, template, data)
}

func (s *process) flow(record []x.Field) []byte {
	return s.send(1, s.Template(256, record), x.Data(256, record))
}

func TestRecordsThatOvertakeTheirTemplate(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, stream x.Stream) {
		for overtakers := range 5 {
			s, l, record := process{stream}, listenWith(netflow.Config{}), x.Flow(1000, 1)
			template := s.send(0, s.Template(256, record))
			for i := range 5 {
				if i == overtakers {
					l.hear(template)
				}
				l.hear(s.send(1, x.Data(256, record)))
			}
			l.Settle(math.MaxInt64)
			if stats := l.Stats(); l.bytes != 5000 || stats.UnreadSets() != 0 || stats.Lost() != 0 {
				t.Errorf("with %d ahead of it, got %d bytes, and %+v", overtakers, l.bytes, stats)
			}
		}
	})
}

func TestRecordsFromBeforeTheirTemplateStayUnread(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *listener, stream x.Stream) {
		s, record := process{stream}, x.Flow(1000, 1)
		l.hear(s.send(1, x.Data(256, record)), s.send(0, s.Template(256, record)))
		if l.bytes != 0 || l.Stats().UnreadSets() != 1 {
			t.Errorf("got %d bytes, and %+v", l.bytes, l.Stats())
		}
	})
}

func TestANewRateThatOvertakes(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *listener, stream x.Stream) {
		s := process{stream}
		l.hear(s.state(10), s.flow(x.Flow(1, 1)))
		renewal, record := s.state(10), s.flow(x.Flow(2, 1))
		l.hear(s.state(100), record, renewal, s.flow(x.Flow(4, 1)))
		if l.bytes != 10+20+400 {
			t.Errorf("got %d bytes", l.bytes)
		}
	})
}

func TestTwoSourcePortsOfOneAddress(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, stream x.Stream) {
		record := families[0].down(0, counts(1)...)
		for _, c := range []struct {
			name   string
			early  bool     // both send their templates at the start
			ports  []uint16 // of each record
			shared bool     // they have one sequence
			want   uint64
		}{
			{"two probes", true, []uint16{0, 1, 0, 1, 1, 0}, false, 3000},
			{"the second first", true, []uint16{1, 0, 0, 1, 1, 0}, false, 3000},
			{"a restart", false, []uint16{0, 0, 0, 1, 1, 1}, false, 6000},
			{"one process", false, []uint16{0, 1, 0, 1, 0, 1}, true, 6000},
		} {
			l, processes := listenWith(netflow.Config{}), []*process{{stream}, {stream}}
			processes[1].Sequence = 700
			if c.shared {
				processes[1] = processes[0]
			}
			for port, s := range processes {
				l.now += time.Second
				if c.early {
					l.from = onPort(50000 + uint16(port))
					l.hear(s.send(0, s.Template(256, record)))
				}
			}
			for _, port := range c.ports {
				l.from, l.now = onPort(50000+port), l.now+time.Second
				l.hear(processes[port].flow(record))
			}
			noted := strings.Contains(l.notes(), "two source ports")
			if l.bytes != c.want || noted != (c.want == 3000) {
				t.Errorf("%s: got %d bytes, and %s", c.name, l.bytes, l.notes())
			}
		}
	})
}

func TestARelayThatIsFirstWithOneDatagram(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, stream x.Stream) {
		for _, relay := range []netip.AddrPort{onPort(9), netip.MustParseAddrPort("203.0.113.2:9")} {
			s, l, record := process{stream}, listenWith(netflow.Config{}), families[0].down(0, counts(1)...)
			deliver := func(datagram []byte, senders ...netip.AddrPort) {
				for _, sender := range senders {
					l.from, l.now = sender, l.now+time.Millisecond
					l.hear(datagram)
				}
			}
			deliver(s.send(0, s.Template(256, record)), router, relay)
			deliver(s.flow(record), relay, router)
			deliver(s.flow(record), router, relay)
			if l.bytes != 2000 {
				t.Errorf("through %v, got %d bytes, and %s", relay, l.bytes, l.notes())
			}
		}
	})
}
