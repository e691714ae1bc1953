package offlinecmd

import (
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/congestion"
)

type reportJSON struct {
	First        *time.Time   `json:"first"`
	Last         *time.Time   `json:"last"`
	Frames       uint64       `json:"frames"`
	IPPackets    uint64       `json:"ip_packets"`
	IPBytes      uint64       `json:"ip_bytes"`
	Sessions     uint64       `json:"sessions"`
	Duplicates   uint64       `json:"duplicates"`
	Fragments    uint64       `json:"tunnel_fragments"`
	NotIP        uint64       `json:"not_ip"`
	Malformed    uint64       `json:"malformed"`
	BadTransport uint64       `json:"bad_transport"`
	Late         uint64       `json:"late"`
	Evicted      uint64       `json:"evicted"`
	TopSrc       []talkerJSON `json:"top_src"`
	TopDst       []talkerJSON `json:"top_dst"`
	TopSrcFloor  uint64       `json:"top_src_floor"`
	TopDstFloor  uint64       `json:"top_dst_floor"`
	TopExact     bool         `json:"top_exact"`
	Minutes      []minuteJSON `json:"minutes"`
	Warnings     []string     `json:"warnings"`
}

type talkerJSON struct {
	Key     netip.Addr `json:"key"`
	Bytes   uint64     `json:"bytes"`
	BytesHi uint64     `json:"bytes_hi"`
}

type minuteJSON struct {
	Start           time.Time `json:"start"`
	Bytes           uint64    `json:"bytes"`
	Packets         uint64    `json:"packets"`
	Sessions        uint64    `json:"sessions"`
	RTT             *float64  `json:"rtt_ms"`
	RTTSamples      uint64    `json:"rtt_samples"`
	FINNoACKRatio   *float64  `json:"fin_no_ack_ratio"`
	Ended           uint64    `json:"ended"`
	RetransmitRatio *float64  `json:"retransmit_ratio"`
	Sent            uint64    `json:"sent"`
	State           string    `json:"state"`
	Raised          []string  `json:"raised"`
}

func newReportJSON(r *offline.Report) reportJSON {
	minutes := make([]minuteJSON, len(r.Minutes))
	for i, m := range r.Minutes {
		rtt, fins, resends := m.Signs[congestion.RTT], m.Signs[congestion.FINNoACK], m.Signs[congestion.Retransmits]
		minutes[i] = minuteJSON{
			Start: captureTime(m.Start), Bytes: m.Traffic.Bytes, Packets: m.Traffic.Packets, Sessions: m.Sessions,
			RTT: show.OrNull(rtt.Value, rtt.HasValue), RTTSamples: rtt.Samples,
			FINNoACKRatio: show.OrNull(fins.Value, fins.HasValue), Ended: fins.Samples,
			RetransmitRatio: show.OrNull(resends.Value, resends.HasValue), Sent: resends.Samples,
			State: m.State.String(), Raised: m.Raised(),
		}
	}
	return reportJSON{
		First: show.OrNull(captureTime(r.First), r.Frames > 0), Last: show.OrNull(captureTime(r.Last), r.Frames > 0),
		Frames: r.Frames, IPPackets: r.IPPackets, IPBytes: r.IPBytes, Sessions: r.Sessions,
		Duplicates: r.Duplicates, NotIP: r.NotIP, Malformed: r.Malformed, BadTransport: r.BadTransport,
		Late: r.Late, Evicted: r.Evicted,
		Fragments: r.TunnelFragments,
		TopSrc:    newTalkersJSON(r.TopSrc), TopDst: newTalkersJSON(r.TopDst),
		TopSrcFloor: r.TopSrc.Floor, TopDstFloor: r.TopDst.Floor, TopExact: r.TopSrc.Exact() && r.TopDst.Exact(),
		Minutes: minutes, Warnings: r.Warnings,
	}
}

func newTalkersJSON(top offline.Top) []talkerJSON {
	talkers := make([]talkerJSON, len(top.Talkers))
	for i, t := range top.Talkers {
		talkers[i] = talkerJSON{t.Addr, t.Bytes.Lo, t.Bytes.Hi}
	}
	return talkers
}
