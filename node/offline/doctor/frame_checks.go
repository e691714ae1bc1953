package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/input/live"
)

// Shares past which a check finds a problem. Every real link has a little of
// each, and Saw gives the count in any case.
const (
	trace = 0.001 // where each one can make a false retransmission or hide a real one
	few   = 0.01
	many  = 0.1
	most  = 0.8
)

func wholeFiles(cutShort []error, failure error) Check {
	faults := slices.Clip(cutShort)
	if failure != nil {
		faults = append(faults, capture.Interrupted(failure))
	}
	saw := "read to the end"
	if len(faults) > 0 {
		saw = capture.WithoutAdvice(faults[0])
	}
	if len(faults) > 1 {
		saw += fmt.Sprintf(", and %d more", len(faults)-1)
	}
	return judge("input", len(faults) > 0, saw, harm{
		metrics: every,
		effect:  "the frames after that point are in no count",
		change:  "copy the file again, or stop the capture before copying it",
	})
}

func linksUp(interfaces []live.Interface) Check {
	var faults []string
	for _, i := range interfaces {
		switch {
		case !i.Up:
			faults = append(faults, i.Name+" is down")
		case i.Outages > 0:
			faults = append(faults, i.Name+" went down meanwhile")
		case i.Frames == 0 && len(interfaces) > 1:
			faults = append(faults, i.Name+" is silent")
		}
	}
	if len(faults) == 0 {
		return judge("input", false, "every link is up", harm{})
	}
	return judge("input", true, strings.Join(faults, ", "), harm{
		metrics: every,
		effect:  "that link's traffic is in no count",
		change:  "check the cable, the mirror session, and ip link",
	})
}

func fileDrops(drops capture.Drops, frames uint64) Check {
	if !drops.Known {
		return unknown("drops", "the capture does not say; pcapng from dumpcap would, and tcpdump prints it as it ends")
	}
	saw := some(drops.Frames, frames+drops.Frames, "frames") + " were dropped while capturing"
	return judge("drops", drops.Frames > 0, saw, harm{
		metrics: every,
		effect:  "traffic is undercounted, and a lost ACK looks like a FIN that nobody answered",
		change:  "capture with a larger buffer (-B) and a shorter snap length (-s 256), to a faster disk",
	})
}

func kernelDrops(interfaces []live.Interface, frames uint64) Check {
	var dropped uint64
	for _, i := range interfaces {
		dropped += i.Dropped
	}
	saw := some(dropped, frames+dropped, "frames") + " were dropped by the kernel"
	return judge("drops", dropped > 0, saw, harm{
		metrics: every,
		effect:  "a node's ranges reach 64 KiB higher for each, and it is missing from the signs for a window",
		change:  "mirror less traffic, or give the node more cores; a node spreads its work, so see treeline status too",
	})
}

func (t *tally) traffic() Check {
	saw := some(t.packets, t.frames, "frames") + " hold IP"
	return judge("traffic", t.packets == 0, saw, harm{
		metrics: every,
		effect:  "there is nothing to measure",
		change:  "check that this is the mirror's port, and that the mirror has a source",
	})
}

func (t *tally) directions() Check {
	if t.sessions == 0 {
		return unknown("one_way", "no TCP session is long enough to tell")
	}
	saw := some(t.oneWay, t.sessions, "TCP sessions") + " show one direction only"
	return judge("one_way", over(t.oneWay, t.sessions, many), saw, harm{
		metrics: append([]string{"traffic"}, signs...),
		effect:  "such sessions give no RTT and no FIN-No-ACK, and their other half is not counted",
		change:  "mirror both directions, or give both sides of the tap; if routing is asymmetric, capture nearer the edge",
	})
}

func (t *tally) duplicates() Check {
	stats := t.meter.Stats()
	saw := some(stats.Duplicates, t.packets, "packets") + " are a mirror's copies"
	if stats.Forgotten > 0 {
		return judge("duplicates", true, saw+", and packets came too densely to check all", harm{
			metrics: every,
			effect:  "copies that pass count twice, and as retransmissions",
			change:  "mirror each packet at one point only, and check the timestamps",
		})
	}
	return judge("duplicates", over(stats.Duplicates, t.packets, few), saw, harm{
		metrics: noMetrics,
		effect: "Treeline drops them, but they use up the mirror's capacity; " +
			"with --keep-duplicates they inflate traffic and retransmits",
		change: "mirror each packet at one point only: one port in both directions, or several on ingress alone",
	})
}

func (t *tally) snapLength() Check {
	saw := "every frame is whole"
	if t.snap > 0 {
		harmed := some(t.cutTooShort, t.frames, "frames")
		saw = fmt.Sprintf("frames are cut at %d bytes; %s lose a header by that", t.snap, harmed)
	}
	change := "capture with -s 256, or more under several tunnels"
	if t.snap >= 256 {
		change = "capture whole frames, or mirror where there are fewer tunnels"
	}
	return judge("snap_length", over(t.cutTooShort, t.frames, trace), saw, harm{
		metrics: every,
		effect:  "those are in no session; a cut tunnel counts under its outer addresses, and a cut IP header not at all",
		change:  change,
	})
}

func (t *tally) undecoded() Check {
	var kinds []Kind
	if t.damaged > 0 {
		kinds = append(kinds, Kind{"damaged or nested too deep", t.damaged})
	}
	for o, count := range t.others {
		name := fmt.Sprintf("EtherType 0x%04x", o.etherType)
		if !o.link.Known() {
			name = o.link.String()
		}
		kinds = append(kinds, Kind{name, count})
	}
	sortKinds(kinds)
	var total uint64
	var named []string
	for i, kind := range kinds {
		total += kind.Count
		if i < 3 {
			named = append(named, fmt.Sprintf("%d %s", kind.Count, kind.Name))
		}
	}
	saw := some(total, t.frames, "frames") + " cannot be decoded"
	if total > 0 {
		saw += ": " + strings.Join(named, ", ")
	}
	return judge("undecoded", over(total, t.frames, few), saw, harm{
		metrics: every,
		effect:  "any IP traffic in them is left out, or counts without its ports",
		change:  "mirror before that encapsulation or encryption is added; for damage, check the tap and its optics",
	})
}

func (t *tally) sealedTunnels() Check {
	saw := some(t.sealedBytes, t.bytes, "bytes") + " are in IPsec, WireGuard, OpenVPN or L2TP"
	return judge("sealed_tunnels", over(t.sealedBytes, t.bytes, many), saw, harm{
		metrics: every[1:],
		effect:  "they count under the tunnel's ends, and the sessions inside give no signs",
		change:  "if the tunnels are your own, capture where they end",
	})
}

func (t *tally) roundTrips() Check {
	untimed := t.bytes - t.timedBytes
	saw := some(untimed, t.bytes, "bytes") + " are neither TCP nor QUIC"
	return judge("round_trips", over(untimed, t.bytes, most), saw, harm{
		metrics: verdicts,
		effect:  "no sign covers that traffic, so a busy site is unjudged",
		change:  "state the link's capacity, so that its utilisation can be judged",
	})
}

func (t *tally) fragments() Check {
	tunnels := t.meter.Stats().TunnelFragments
	plain := t.laterFragments - tunnels
	saw := some(plain, t.packets, "packets") + " are later fragments"
	if tunnels > 0 {
		saw += fmt.Sprintf(", besides %d of tunnels, which count with the packets inside", tunnels)
	}
	return judge("fragments", over(plain, t.packets, few), saw, harm{
		metrics: append([]string{"traffic"}, byPort...),
		effect:  "they have no ports, and each counts as a packet of its own",
		change:  "raise the MTU on the path, or clamp the MSS",
	})
}

func (t *tally) offload() Check {
	saw := some(t.superPackets, t.packets, "packets") + " are larger than any on a wire"
	return judge("offload", over(t.superPackets, t.packets, trace), saw, harm{
		metrics: []string{"traffic", "retransmits"},
		effect:  "each stands for many segments, so packets are undercounted and the ratio is skewed",
		change:  "on the capturing interface: ethtool -K NAME gro off lro off tso off gso off",
	})
}

func (t *tally) timeOrder() Check {
	wrong := max(t.late, t.undated) // a frame can be both
	saw := some(wrong, t.frames, "frames") + " are over a second out of order, or have no real date"
	return judge("timestamps", over(wrong, t.frames, trace), saw, harm{
		metrics: every,
		effect:  "they count in the wrong second, and their handshakes are timed wrongly",
		change:  "sort the file with reordercap, and check the capturing machine's clock",
	})
}

func (t *tally) flowTable() Check {
	stats := t.meter.Stats()
	saw := some(stats.Evicted, stats.Begun, "flows") + " were evicted from a full table"
	return judge("flow_table", stats.Evicted > 0, saw, harm{
		metrics: signs,
		effect:  "sessions that are evicted give no signs; their bytes still count",
		change:  "split the traffic over more sites, or raise --max-flows for analyze",
	})
}
