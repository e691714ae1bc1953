package testnet_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/packet/packettest"
	"github.com/treeline-net/treeline/testnet"
)

// reflected is a capture of 36 s, with 3,000 large replies a second from one reflector for 3 s from each start.
func reflected(reflector string, starts map[string]time.Duration) []byte {
	var c packettest.Capture
	from := netip.AddrPortFrom(netip.MustParseAddr(reflector), 123)
	for second := range 36 {
		c.UDPFrom(uint16(from.Addr().As4()[3]), time.Duration(second)*time.Second, 100)
	}
	for target, start := range starts {
		for n := range 3 * 3000 {
			to := netip.AddrPortFrom(netip.MustParseAddr(target), uint16(2000+n))
			c.Add(packettest.Segment{At: start + time.Duration(n)*time.Second/3000, From: from, To: to, Flags: "udp", Payload: 440})
		}
	}
	c.Sort()
	return c.Pcap()
}

func TestAReplayExplainsAFloodThatOnlyTheSumShows(t *testing.T) {
	t.Parallel()
	starts := map[string]time.Duration{"100.64.0.7": 20 * time.Second, "100.99.0.1": 33 * time.Second}
	captures, err := testnet.FindCaptures(folderOf(t, map[string][]byte{
		"n/a.pcap": reflected("203.0.113.1", starts), "n/b.pcap": reflected("203.0.113.2", starts), "s/c.pcap": reflected("203.0.113.3", nil),
	}))
	if err != nil {
		t.Fatal(err)
	}
	config := testnet.ReplayConfig{Captures: captures, Window: 5 * time.Second, Warn: func(text string) { t.Error(text) }}
	all, err := testnet.ReplayIncidents(t.Context(), config)
	if err != nil || len(all) != 2 {
		t.Fatalf("got %v, %v", all, err)
	}
	i := all[0]
	var names []string
	for _, c := range slices.Concat(i.GetSites(), i.GetSources()) {
		names = append(names, c.GetName())
	}
	slices.Sort(names)
	began, filter, peak := i.GetBegan().GetSeconds(), i.GetFilters()[0], i.GetPeak()[0].GetRange()
	got := fmt.Sprintln(i.GetZone(), i.GetVector(), i.GetRaised().GetSeconds()-began, i.GetEnded().GetSeconds()-began,
		filter.GetDst(), filter.GetProtocol(), filter.GetSrcPort(), names)
	if got != "n NTP amplification 2 3 100.64.0.7/32 17 123 [203.0.113.1 203.0.113.2 n/a n/b]\n" || peak.GetLo() > 6000 || peak.GetHi() < 6000 {
		t.Errorf("got %s of %v", got, i)
	}
	if all[1].GetTarget() != "100.99.0.1" || all[1].GetEnded() != nil {
		t.Errorf("a flood that outlasts the captures is %v", all[1])
	}
}
