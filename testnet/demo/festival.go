package demo

import (
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// Window is the window of the demo's metrics and congestion signs.
const Window = 10 * time.Second

// The times of the evening's events. The crowd waits out two windows: a FIN
// counts as unanswered only after 10 s, so that sign learns from the second.
const (
	streamFrom = 8 * time.Second
	cellsFrom  = 15 * time.Second
	crowdFrom  = 2*Window + time.Second
	crowdTakes = 5 * time.Second
	carpetFrom = 28 * time.Second
	carpetEnds = 58 * time.Second
)

const (
	festivalSite dht.Site = "jp/chubu/nagaoka"
	// streamShare gives the stream's server about 1.2% of each site's bytes. That is
	// half of what a site's tenth client has, and more than any client has of the whole.
	streamShare = 0.01

	// The sites of mobileZone carry GTP-U. A few of the festival's base stations are by the river, and fill first.
	mobileZone          dht.Vertex = "jp/chubu"
	stations, riverside            = 24, 3

	// Each site of carpetZone gets carpetRate, in packets a second.
	// That is well under the least rate of a flood, and their sum is well over it.
	carpetZone dht.Vertex = "jp/kansai"
	carpetRate float64    = 2000
)

var streamServer = netip.MustParseAddr("203.0.113.77")

// A town is a site, and its traffic on a calm evening.
type town struct {
	site  dht.Site
	flows float64
	rtt   time.Duration
}

var towns = []town{
	{"jp/chubu/kanazawa", 1100, 44 * time.Millisecond},
	{festivalSite, 1100, 42 * time.Millisecond},
	{"jp/chubu/nagoya", 1300, 34 * time.Millisecond},
	{"jp/chubu/niigata", 1100, 40 * time.Millisecond},
	{"jp/kansai/kobe", 1150, 36 * time.Millisecond},
	{"jp/kansai/kyoto", 1200, 35 * time.Millisecond},
	{"jp/kansai/nara", 1100, 39 * time.Millisecond},
	{"jp/kansai/osaka", 1400, 31 * time.Millisecond},
	{"jp/kanto/chiba", 1150, 33 * time.Millisecond},
	{"jp/kanto/saitama", 1200, 32 * time.Millisecond},
	{"jp/kanto/tokyo", 1500, 28 * time.Millisecond},
	{"jp/kanto/yokohama", 1300, 30 * time.Millisecond},
}

func (t town) settings(elapsed time.Duration) traffic.Settings {
	s := traffic.Calm(t.flows)
	s.RTT = t.rtt
	if elapsed >= streamFrom {
		s.Uploads, s.Target = streamShare, streamServer
	}
	if mobileZone.MayHold(t.site) {
		s.Stations = stations
	}
	if carpetZone.MayHold(t.site) && carpetFrom <= elapsed && elapsed < carpetEnds {
		s.Carpet = carpetRate
	}
	if t.site == festivalSite && elapsed >= cellsFrom {
		s.Crowded, s.CrowdedRTT = riverside, 20*t.rtt
	}
	if t.site == festivalSite && elapsed >= crowdFrom {
		arrived := min(float64(elapsed-crowdFrom+time.Second)/float64(crowdTakes), 1)
		grown := func(times float64) float64 { return 1 + (times-1)*arrived }
		s.Flows *= grown(1.4)
		s.RTT = time.Duration(float64(s.RTT) * grown(20))
		s.Loss *= grown(2.5)
		s.Unanswered *= grown(2.5)
	}
	return s
}

// story tells what the generator is doing. What the nodes make of it is measured.
func story(elapsed time.Duration) string {
	switch {
	case elapsed < streamFrom:
		return "A calm evening. Each site learns what is normal for it."
	case elapsed < cellsFrom:
		return "Phones at every site stream to one server. On the page, click it."
	case elapsed < crowdFrom:
		return "In Nagaoka, people gather by the river, at three base stations."
	case elapsed < carpetFrom:
		return "The fireworks begin in Nagaoka, and the crowd fills its network."
	case elapsed < carpetEnds:
		return "An attack spreads over all of Kansai, too thin for any one site."
	}
	return "The attack is over, and Nagaoka's fireworks go on."
}
