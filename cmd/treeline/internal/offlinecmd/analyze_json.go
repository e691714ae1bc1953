package offlinecmd

import (
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/input/feed"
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

	Delay           *float64   `json:"delay_ms"`
	DelaySamples    uint64     `json:"delay_samples"`
	QUICRTT         *float64   `json:"quic_rtt_ms"`
	QUICRTTSamples  uint64     `json:"quic_rtt_samples"`
	UtilisationDown *float64   `json:"utilisation_down"`
	UtilisationUp   *float64   `json:"utilisation_up"`
	Suffering       *uint32    `json:"suffering"`
	Clients         *uint32    `json:"clients"`
	Advice          []string   `json:"advice"`
	Areas           []areaJSON `json:"areas"`
	RaisedAreas     int        `json:"raised_areas"`
	AreaCount       int        `json:"area_count"`
}

type areaJSON struct {
	Area      string   `json:"area"`
	State     string   `json:"state"`
	Raised    []string `json:"raised"`
	Suffering *uint32  `json:"suffering"`
	Clients   *uint32  `json:"clients"`
	Signs     []any    `json:"signs"`
}

func newMinuteJSON(m *offline.Minute) minuteJSON {
	value := func(sign int) *float64 { return show.OrNull(m.Signs[sign].Value, m.Signs[sign].HasValue) }
	samples := func(sign int) uint64 { return m.Signs[sign].Samples }
	site := feed.DescribeVerdict(&m.Verdict)
	minute := minuteJSON{
		Start: captureTime(m.Start), Bytes: m.Traffic.Bytes, Packets: m.Traffic.Packets, Sessions: m.Sessions,
		RTT: value(congestion.RTT), RTTSamples: samples(congestion.RTT),
		FINNoACKRatio: value(congestion.FINNoACK), Ended: samples(congestion.FINNoACK),
		RetransmitRatio: value(congestion.Retransmits), Sent: samples(congestion.Retransmits),
		Delay: value(congestion.Delay), DelaySamples: samples(congestion.Delay),
		QUICRTT: value(congestion.QUICRTT), QUICRTTSamples: samples(congestion.QUICRTT),
		UtilisationDown: value(congestion.UtilisationDown), UtilisationUp: value(congestion.UtilisationUp),
		State: m.State.String(), Raised: m.Raised(), Suffering: site.Suffering, Clients: site.Clients,
		Advice: append([]string{}, site.GetAdvice()...),
		Areas:  []areaJSON{}, RaisedAreas: m.RaisedAreas, AreaCount: m.AreaCount,
	}
	for _, a := range m.Areas {
		described := feed.DescribeVerdict(&a.Verdict)
		area := areaJSON{a.Area.String(), a.State.String(), a.Raised(), described.Suffering, described.Clients, nil}
		for _, sign := range described.GetSigns() {
			area.Signs = append(area.Signs, api.JSON(sign))
		}
		minute.Areas = append(minute.Areas, area)
	}
	return minute
}

func newReportJSON(r *offline.Report) reportJSON {
	minutes := make([]minuteJSON, len(r.Minutes))
	for i := range r.Minutes {
		minutes[i] = newMinuteJSON(&r.Minutes[i])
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
