package flow

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

const open = `0s > S
1ms < SA ack=1
41ms > A seq=1 ack=1
50ms < A seq=1 ack=1 len=100
`

func TestSessions(t *testing.T) {
	cases, err := txtar.ParseFile("testdata/sessions.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases.Files {
		t.Run(c.Name, func(t *testing.T) {
			parts := strings.Split(string(c.Data), "\n= ")
			got, want := play(t, strings.Replace(parts[0], "open", open, 1)), parts[1:]
			if len(got) != len(want) {
				t.Fatalf("got the sessions %q, want %q", got, want)
			}
			for i := range want {
				for field := range strings.FieldsSeq(want[i]) {
					if !slices.Contains(strings.Fields(got[i]), field) {
						t.Errorf("session %d is %s; want %s", i+1, got[i], field)
					}
				}
			}
		})
	}
}

// play describes each session of a transcript. Nothing is flushed, so a flow's
// only delta comes just before its session, or for the last ones, in their order.
func play(t *testing.T, transcript string) (sessions []string) {
	capture, err := packettest.Parse(transcript)
	if err != nil {
		t.Fatal(err)
	}
	var deltas []Delta
	table := NewTable(Config{
		OnDelta: func(d *Delta) {
			if d.Protocol == packet.TCP {
				deltas = append(deltas, *d)
			}
		},
		OnSession: func(s *Session) {
			d := deltas[len(sessions)]
			if uint64(d.Sent) != s.Sent || uint64(d.Resent) != s.Resent || d.RTT != s.RTT || d.HasRTT != s.HasRTT {
				t.Errorf("the delta %+v does not match the session %+v", d, s)
			}
			rtt, noACK := "none", "unknown"
			if s.HasRTT {
				rtt = s.RTT.String()
			}
			if s.HasFINNoACK {
				noACK = fmt.Sprint(s.FINNoACK)
			}
			sessions = append(sessions, fmt.Sprintf("client=%v close=%v syn=%v rtt=%s up=%d down=%d sent=%d resent=%d no_ack=%s opened=%d ended=%d unanswered=%d",
				s.Client, s.Closing, s.SYNSeen, rtt, s.Up.Bytes, s.Down.Bytes, s.Sent, s.Resent, noACK, d.Opened, d.Ended, d.Unanswered))
		},
	})
	for _, f := range capture.Frames {
		var p packet.Packet
		packet.Decode(&f, &p)
		table.Add(&p, hasher.Flow(&p), f.Time)
	}
	table.Drain()
	return sessions
}
