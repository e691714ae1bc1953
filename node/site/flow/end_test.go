package flow

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

type onEnd func(*Session)

func (onEnd) WantsEnds() bool         { return true }
func (f onEnd) EndSession(s *Session) { f(s) }

func TestEachEndIsToldOnceAsItBecomesKnown(t *testing.T) {
	for transcript, want := range map[string]string{
		open + "60ms < FA seq=101 ack=1\n99ms > FA seq=1 ack=102\n3s > FA seq=1 ack=102": "srv_fin/clt_fin at 1",
		open + "60ms < FA seq=101 ack=1\n99ms > A seq=1 ack=102\n3s > FA seq=1 ack=102":  "srv_fin at 1",
		open + "60ms < FA seq=101 ack=1":                                                 "srv_fin/timeout at 11",
		open + "2500ms > R seq=1":                                                        "clt_rst at 3",
		open:                                                                             "timeout at 602",
		"0s > S":                                                                         "timeout at 122",
		"0s > udp":                                                                       "",
		"0s > S\nends 192.0.2.2:1 192.0.2.3:2\n1s > udp\nends 192.0.2.4:1 192.0.2.3:2\n2s > udp": "", // evicted
	} {
		capture, err := packettest.Parse(transcript)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		second := 0
		table := NewTable(Config{Limit: 2, Ends: onEnd(func(s *Session) { got = append(got, fmt.Sprint(s.Closing, " at ", second)) })})
		for frames := capture.Frames; second < 700; table.Flush() {
			second++
			end := packettest.Start + int64(second)*int64(time.Second)
			for ; len(frames) > 0 && frames[0].Time < end; frames = frames[1:] {
				var p packet.Packet
				packet.Decode(&frames[0], &p)
				table.Add(&p, hasher.Flow(&p), frames[0].Time)
			}
			table.Advance(end)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s\ngave %q, want %q", transcript, got, want)
		}
	}
}
