package netflow_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

// A switchboard is an agent with one port of 100 Mbit/s.
type switchboard struct {
	*netflow.Decoder
	x.Port
	agent, sent int
	now, uptime time.Duration
}

func newSwitchboard(d *netflow.Decoder, agent int) *switchboard {
	return &switchboard{Decoder: d, Port: x.Port{Index: 2, Speed: 100e6}, agent: agent, now: time.Hour, uptime: time.Hour}
}

func (s *switchboard) send(samples ...[]byte) {
	s.sent++
	s.Add(router, int64(s.now), x.SFlowOf(s.agent, s.sent, s.uptime, samples...))
}

// carry fills shares of the wire's time with frames of a size.
func (s *switchboard) carry(span time.Duration, out, in float64, frame int) {
	frames := float64(s.Speed) / 8 * span.Seconds() / float64(frame+20)
	s.OutPackets, s.InPackets = s.OutPackets+int(out*frames), s.InPackets+int(in*frames)
	s.OutOctets, s.InOctets = s.OutOctets+uint64(int(out*frames)*frame), s.InOctets+uint64(int(in*frames)*frame)
	s.now, s.uptime = s.now+span, s.uptime+span
}

func (s *switchboard) poll() {
	s.Sequence++
	s.send(s.Sample())
}

func (s *switchboard) busy() {
	s.carry(20*time.Second, 0.9, 0.1, 1500)
	s.poll()
}

// sampleTo sends samples of packets that leave by the port, for so many addresses in turn.
func (s *switchboard) sampleTo(addresses int) {
	for i := range 30 {
		packet := x.Tagged(3, x.Words(1400, 17, 0xc6336400+i, 0x64400001+i%addresses, 443, 50000, 0, 0))
		s.send(x.Source{ID: 1, Sequence: s.sent, Rate: 1000}.Sample(packet))
	}
}

func (s *switchboard) links() string {
	var all []string
	for _, l := range s.Links(int64(s.now)) {
		all = append(all, fmt.Sprintf("%s: %.2f %.2f", l.Name, l.Down, l.Up))
	}
	return strings.Join(all, "; ")
}

func TestCountersSayHowFullAPortIs(t *testing.T) {
	const busy, span = "192.0.2.1 2: 0.90 0.10", 20 * time.Second
	wrap32 := func(s *switchboard) {
		s.OutOctets, s.Sequence = math.MaxUint32-1000, 0
		s.Index++
		s.poll()
		s.carry(span, 0.9, 0.1, 1500)
		s.OutOctets &= math.MaxUint32
		s.poll()
	}
	for name, c := range map[string]struct {
		story func(*switchboard) // after the first poll
		want  string
	}{
		"one poll":     {func(*switchboard) {}, ""},
		"two":          {(*switchboard).busy, busy},
		"named":        {func(s *switchboard) { s.Name = "xe-0/0/1"; s.busy() }, "192.0.2.1 xe-0/0/1: 0.90 0.10"},
		"small frames": {func(s *switchboard) { s.carry(span, 1, 0, 64); s.poll() }, "192.0.2.1 2: 1.00 0.00"},
		"half duplex":  {func(s *switchboard) { s.HalfDuplex = true; s.busy() }, "192.0.2.1 2: 1.00 1.00"},
		"a lost poll":  {func(s *switchboard) { s.carry(span, 0.9, 0.1, 1500); s.sent++; s.Sequence++; s.busy() }, busy},
		"lumpy polls each second": {func(s *switchboard) {
			for i := range 30 {
				s.carry(time.Second, float64(i%2), 0, 1500)
				s.poll()
			}
		}, "192.0.2.1 2: 0.50 0.00"},
		"a delayed first poll":   {func(s *switchboard) { s.now -= 8 * time.Second; s.busy() }, busy},
		"an uptime that stands":  {func(s *switchboard) { s.uptime -= span; s.busy() }, busy},
		"still fresh":            {func(s *switchboard) { s.busy(); s.now += 2 * span }, busy},
		"stale":                  {func(s *switchboard) { s.busy(); s.now += 3 * span }, ""},
		"gone down":              {func(s *switchboard) { s.busy(); s.Down = true; s.busy() }, ""},
		"no speed":               {func(s *switchboard) { s.Speed = 0; s.busy(); s.busy() }, ""},
		"a new speed":            {func(s *switchboard) { s.busy(); s.Speed = 1e9; s.busy() }, ""},
		"a new speed, and again": {func(s *switchboard) { s.Speed = 1e9; s.busy(); s.busy() }, busy},
		"a nominal speed":        {func(s *switchboard) { s.carry(span, 3, 0, 1500); s.poll(); s.busy() }, ""},
		"a VLAN's interface":     {func(s *switchboard) { s.Type = 136; s.busy(); s.busy() }, ""},
		"no such counter":        {func(s *switchboard) { s.carry(span, 0, 0, 64); s.InOctets = math.MaxUint64; s.poll() }, ""},
		"a wrap at 32 bits":      {wrap32, "192.0.2.1 3: 0.90 0.10"},
		"32 bits are too few":    {func(s *switchboard) { s.Speed = 1.8e9; wrap32(s) }, ""},
		"a wrap at 64 bits": {func(s *switchboard) {
			s.Index, s.OutOctets = 3, math.MaxUint64-1000
			s.poll()
			s.busy()
		}, "192.0.2.1 3: 0.90 0.10"},
		"a wrap of the uptime": {func(s *switchboard) {
			s.Index, s.uptime = 3, (1<<32-1000)*time.Millisecond
			s.poll()
			s.busy()
		}, "192.0.2.1 3: 0.90 0.10"},
		"cleared with no word": {func(s *switchboard) {
			s.busy()
			s.Port = x.Port{Index: 2, Speed: s.Speed, Sequence: s.Sequence}
			s.carry(span, 0.1, 0, 1500)
			s.poll()
		}, busy},
		"a restart": {func(s *switchboard) {
			s.busy()
			s.Port, s.uptime, s.sent = x.Port{Index: 2, Speed: s.Speed}, 0, 0
			s.busy()
			s.carry(span, 0.3, 0, 1500)
			s.poll()
		}, "192.0.2.1 2: 0.30 0.00"},
		"overtaken": {func(s *switchboard) {
			s.carry(span, 0.9, 0.1, 1500)
			s.sent, s.Sequence = s.sent+1, s.Sequence+1
			old := x.SFlowOf(1, s.sent, s.uptime, s.Sample())
			s.busy()
			s.Add(router, int64(s.now), old)
			s.carry(span, 0.3, 0, 1500)
			s.poll()
		}, "192.0.2.1 2: 0.30 0.00"},
		"one customer's port": {func(s *switchboard) { s.sampleTo(2); s.busy() }, ""},
		"a shared port":       {func(s *switchboard) { s.sampleTo(3); s.busy() }, busy},
		"two agents behind one relay": {func(s *switchboard) {
			other := newSwitchboard(s.Decoder, 9)
			other.poll()
			s.busy()
			other.carry(span, 0.2, 0.7, 1500)
			other.poll()
		}, busy + "; 192.0.2.9 2: 0.20 0.70"},
	} {
		for _, expanded := range []bool{false, true} {
			s := newSwitchboard(netflow.NewDecoder(netflow.Config{}), 1)
			s.Expanded = expanded
			s.poll()
			c.story(s)
			if got := s.links(); got != c.want || s.Stats().Malformed > 0 {
				t.Errorf("%s, expanded %v: got %q, want %q; %d malformed", name, expanded, got, c.want, s.Stats().Malformed)
			}
		}
	}
}
