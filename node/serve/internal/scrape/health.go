package scrape

import "github.com/treeline-net/treeline/api/treelinev1"

var (
	inputStates      = []string{"none", "reading", "blind", "ended", "failed"}
	congestionStates = []string{"no_data", "learning", "unjudged", "normal", "warning", "congested"}
)

func (s *samples) addHealth(node *treelinev1.StatusResponse) {
	s.gauge("node_info", "The node's site.", 1, labels{"site": node.GetSite()})
	if node.GetTick() != nil {
		s.gauge("node_tick_timestamp_seconds", "The last tick that the site closed.",
			float64(node.GetTick().GetSeconds()), nil)
	}
	if node.ClockOffsetS != nil {
		s.gauge("node_clock_offset_seconds", "How far the node's clock is ahead of its peers' median.",
			node.GetClockOffsetS(), nil)
	}
	for _, file := range node.GetFiles() {
		s.gauge("node_file_failing", "Whether a file in the data folder cannot be written, as on a full disk.",
			oneIf(file.Problem != nil), labels{"file": file.GetName()})
	}
	s.addOverlay(node)
	for _, q := range node.GetQueues() {
		s.gauge("queries_waiting", "Queries that wait for a worker.", float64(q.GetWaiting()), labels{"class": q.GetClass()})
		outcomes := map[string]uint64{"served": q.GetServed(), "forwarded": q.GetForwarded(), "refused": q.GetRefused()}
		for outcome, count := range outcomes {
			s.counter("queries", "Queries, by what became of them.", count, labels{"class": q.GetClass(), "outcome": outcome})
		}
	}
	if node.GetInput() != nil {
		s.addInput(node.GetInput())
	}
	if node.GetCongestion() != nil {
		s.addCongestion(node.GetCongestion())
	}
}

func (s *samples) addOverlay(node *treelinev1.StatusResponse) {
	total := node.GetTotal()
	s.gauge("links", "Streams that are open to other nodes.", float64(len(node.GetLinks())), nil)
	s.counter("link_sent_bytes", "Encoded frames sent to other nodes.", total.GetBytesSent(), nil)
	s.counter("link_received_bytes", "Encoded frames received from other nodes.", total.GetBytesReceived(), nil)
	s.counter("link_sent_updates", "Updates sent to other nodes.", total.GetUpdatesSent(), nil)
	s.counter("link_bad_frames", "Streams dropped for a bad frame.", node.GetBadFrames(), nil)
	s.counter("gossip_sent_bytes", "Gossip payload sent.", node.GetGossipBytesSent(), nil)
}

func (s *samples) addStates(name, help string, states []string, current string) {
	for _, state := range states {
		s.gauge(name, help, oneIf(state == current), labels{"state": state})
	}
}

func (s *samples) addInput(in *treelinev1.Input) {
	s.addStates("input_state", "1 for the state of the node's input.", inputStates, in.GetState())
	if in.Source == nil {
		return
	}
	s.counter("input_packets", "IP packets counted.", in.GetIpPackets(), nil)
	s.counter("input_bytes", "IP bytes counted.", in.GetIpBytes(), nil)
	if in.GetExports() != nil {
		s.addExports(in.GetExports())
		return
	}
	s.counter("input_frames", "Frames read.", in.GetFrames(), nil)
	s.counter("input_late_frames", "Frames stamped before a tick that had closed.", in.GetLate(), nil)
	reasons := map[string]uint64{"duplicate": in.GetDuplicates(), "not_ip": in.GetNotIp(), "malformed": in.GetMalformed()}
	for reason, count := range reasons {
		s.counter("input_skipped_frames", "Frames that were read and not counted.", count, labels{"reason": reason})
	}
	s.gauge("flows", "Flows in the table.", float64(in.GetFlows()), nil)
	s.counter("flows_begun", "Flows begun.", in.GetFlowsBegun(), nil)
	s.counter("flows_evicted", "Flows evicted because the table was full.", in.GetFlowsEvicted(), nil)
	for _, i := range in.GetInterfaces() {
		with := labels{"interface": i.GetName()}
		s.gauge("interface_up", "Whether the interface exists, is up and has a carrier.", oneIf(i.GetUp()), with)
		s.counter("interface_frames", "Frames captured.", i.GetFrames(), with)
		s.counter("interface_dropped_frames", "Frames that the kernel dropped because the node did not keep up.",
			i.GetDropped(), with)
	}
}

func (s *samples) addExports(exports *treelinev1.Exports) {
	total := exports.GetTotal()
	s.counter("export_datagrams", "Datagrams of flow exports.", total.GetDatagrams(), nil)
	s.counter("export_records", "Flow records and samples.", total.GetRecords(), nil)
	for fault, count := range map[string]uint64{
		"stranger": exports.GetStrangers(), "not_export": exports.GetNotExport(), "refused": exports.GetRefused(),
		"unrated_record": total.GetUnratedRecords(), "undecoded_set": total.GetUndecodedSets(),
		"malformed":      total.GetMalformed(),
		"lost":           total.GetLost() + total.GetOverdue(), // since a counter cannot fall
		"socket_dropped": exports.GetSocketDropped(),
	} {
		s.counter("export_faults", "Datagrams, sets and records of flow exports that could not be counted.",
			count, labels{"fault": fault})
	}
}

func (s *samples) addCongestion(c *treelinev1.Congestion) {
	s.addStates("congestion_state", "1 for the site's state.", congestionStates, c.GetState())
	if c.Clients != nil {
		s.gauge("congestion_clients", "Clients that the signs tell of.", float64(c.GetClients()), nil)
		s.gauge("congestion_suffering_clients", "Those of them that suffer.", float64(c.GetSuffering()), nil)
	}
	if areas := c.GetAreas(); areas != nil {
		s.gauge("areas", "Areas that the site judges.", float64(areas.GetCount()), nil)
		s.gauge("areas_raised", "Those in warning or congested.", float64(areas.GetRaised()), nil)
		s.gauge("areas_merged", "Whether the quietest areas are judged together, at the limit.",
			oneIf(areas.GetMerged()), nil)
	}
	for _, sign := range c.GetSigns() {
		with := labels{"sign": sign.GetName()}
		if sign.Value != nil {
			s.gauge("sign_value", "A sign of congestion: times in milliseconds, the others as ratios.", sign.GetValue(), with)
		}
		if sign.Baseline != nil {
			s.gauge("sign_baseline", "What the sign is in calm time.", sign.GetBaseline(), with)
		}
		if sign.Baseline != nil || sign.GetRaised() {
			s.gauge("sign_raised", "Whether the sign is raised.", oneIf(sign.GetRaised()), with)
		}
	}
}
