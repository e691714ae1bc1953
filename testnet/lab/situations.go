//go:build linux

package main

import (
	"net/netip"
	"time"
)

const (
	linkRate    = 6_000_000
	crowdedCell = 7
	viewers     = 30
)

// A reach is who is behind a bottleneck, and so what a right verdict raises when that is congested.
type reach int

const (
	wholeSite     reach = iota // the site
	oneCell                    // that area, and not the site
	oneSubscriber              // nothing
)

// A situation is a calm, and then a change.
type situation struct {
	name string
	// bottlenecks begins with the one that the change is about.
	bottlenecks []bottleneck
	reach       reach
	staysCalm   bool // the change congests nothing
	capacity    bool // the site is told the link's rate
	exports     bool // it gets softflowd's IPFIX in place of packets
	hasTCP      bool
	traffic     func(*stage)
}

func link(buffer time.Duration) bottleneck {
	return bottleneck{netip.MustParsePrefix("100.64.0.0/16"), linkRate, buffer}
}

var (
	cell       = netip.PrefixFrom(clientOf(crowdedCell, 0), 24).Masked()
	subscriber = clientOf(3, 0)
)

var situations = []situation{
	{
		name: "calm", hasTCP: true, staysCalm: true, bottlenecks: []bottleneck{link(200 * time.Millisecond)},
		traffic: func(s *stage) {
			s.browse(s.tcp, s.begin, 20, 5000, anyClient)
			s.browse(s.tcp, s.change, 20, 5000, anyClient)
		},
	},
	{
		name: "one-fills-link", hasTCP: true, bottlenecks: []bottleneck{link(200 * time.Millisecond)},
		traffic: func(s *stage) {
			s.browse(s.tcp, s.begin, 20, 5000, anyClient)
			for range 16 {
				s.download(s.tcp, subscriber)
			}
		},
	},
	{name: "shallow-buffer", hasTCP: true, bottlenecks: []bottleneck{link(20 * time.Millisecond)}, traffic: longFlows},
	{name: "deep-buffer", hasTCP: true, bottlenecks: []bottleneck{link(400 * time.Millisecond)}, traffic: longFlows},
	{
		name: "one-cell", hasTCP: true, reach: oneCell,
		bottlenecks: []bottleneck{{cell, 1_000_000, 600 * time.Millisecond}, link(200 * time.Millisecond)},
		traffic: func(s *stage) {
			s.browse(s.tcp, s.begin, 2*cells, 3000, anyClient)
			for i := range 8 {
				s.download(s.tcp, clientOf(crowdedCell, i))
			}
		},
	},
	{
		name: "plan-limit", hasTCP: true, reach: oneSubscriber,
		bottlenecks: []bottleneck{
			{netip.PrefixFrom(subscriber, 32), 1_000_000, 100 * time.Millisecond}, link(200 * time.Millisecond),
		},
		traffic: func(s *stage) {
			s.browse(s.tcp, s.begin, 20, 5000, anyClient)
			s.browse(s.tcp, s.change, 5, 5000, func() netip.Addr { return subscriber })
			for range 8 {
				s.download(s.tcp, subscriber)
			}
		},
	},
	{
		name: "udp-alone", capacity: true, bottlenecks: []bottleneck{link(50 * time.Millisecond)},
		traffic: func(s *stage) { s.datagrams(0.2*linkRate, 1.4*linkRate) },
	},
	{
		name: "flow-fed", hasTCP: true, capacity: true, exports: true,
		bottlenecks: []bottleneck{link(100 * time.Millisecond)}, traffic: longFlows,
	},
	{
		name: "quic", bottlenecks: []bottleneck{link(400 * time.Millisecond)},
		traffic: func(s *stage) {
			s.browse(s.quic, s.begin, 5, 5000, anyClient)
			for i := range 12 {
				s.download(s.quic, client(i))
			}
		},
	},
}

// longFlows opens no session after the first seconds.
func longFlows(s *stage) {
	for i := range viewers {
		s.view(client(i))
	}
}
