package clustercmd

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// StatusCommand returns "treeline status".
func StatusCommand() *cobra.Command {
	var flags cli.ClientFlags
	var request treelinev1.StatusRequest
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Describe a node: its input, drops, congestion signs and links",
		Long: `Status describes one node: what it has read and dropped, its congestion state
with the signs behind it, its queues of queries, and its streams to other nodes.
Counts are since the node started. Any node passes the question on to the site
that --site names.`,
		Example: `  treeline status
  treeline status --site jp/chubu/nagaoka
  treeline status --json | jq .input`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.AskAndPrint(cmd, &flags, (*api.Client).Status, &request,
				func(s *treelinev1.StatusResponse) string { return statusText(s, time.Now()) })
		},
	}
	flags.Register(cmd, "print one JSON object")
	cmd.Flags().StringVar(&request.Site, "site", "", "the `site` to describe (default the node that is asked)")
	return cmd
}

func statusText(s *treelinev1.StatusResponse, now time.Time) string {
	var node, congestion, links show.Labelled
	node.Line("Site", "%s", s.GetSite())
	if s.Relay != nil {
		node.Line("Addresses", "listen %s, dials out to %s", s.GetListen(), s.GetRelay())
	} else {
		node.Line("Addresses", "listen %s, gossip %s", s.GetListen(), cmp.Or(s.GetGossip(), show.Absent))
	}
	started := s.GetStarted().AsTime()
	node.Line("Started", "%s (%v ago)", started.Format(time.RFC3339), now.Sub(started).Round(time.Second))
	node.Line("Last tick", "%s", lastTickText(s, now))
	if s.ClockOffsetS != nil {
		node.Line("Clock", "%+.3f s from its peers' median", s.GetClockOffsetS())
	}
	for _, file := range s.GetFiles() {
		if file.Problem != nil {
			node.Line("Disk", "%s %s", show.Caution.Render(file.GetName()+" cannot be written:"), file.GetProblem())
		}
	}
	node.Line("Kept flows", "%s", keptText(s.GetKept()))
	for _, problem := range s.GetKept().GetUnreadable() {
		node.Line("Kept flows", "%s", show.Caution.Render(show.Printable(problem)))
	}
	for _, warning := range s.GetClusterWarnings() {
		node.Line("Cluster", "%s", show.Caution.Render(warning))
	}
	node.Line("Metrics", "%s", strings.Join(s.GetMetrics(), ", "))

	congestion.WriteString(show.CongestionText("Congestion", s.GetCongestion()))
	if areas := s.GetCongestion().GetAreas(); areas != nil {
		congestion.Line("Areas", "%s", areasText(areas))
	}

	total := s.GetTotal()
	frames, updates := show.Counted(total.GetFramesSent(), "frame"), show.Counted(total.GetUpdatesSent(), "update")
	links.Line("Sent", "%s in %s with %s; %s of gossip",
		show.Bytes(total.GetBytesSent()), frames, updates, show.Bytes(s.GetGossipBytesSent()))
	links.Line("Received", "%s in %s; %s bad", show.Bytes(total.GetBytesReceived()),
		show.Counted(total.GetFramesReceived(), "frame"), show.Count(s.GetBadFrames()))
	links.WriteString(linkTable(s.GetLinks(), now))
	input, queues := inputText(s.GetInput()), queueTable(s.GetQueues())
	return strings.Join([]string{node.String(), input, congestion.String(), queues, links.String()}, "\n")
}

func areasText(areas *treelinev1.Areas) string {
	text := fmt.Sprintf("%s, by %s; %s raised",
		show.Count(uint64(areas.GetCount())), show.Printable(areas.GetBy()), show.Count(uint64(areas.GetRaised())))
	if areas.GetMerged() {
		text += fmt.Sprintf(". %s the limit is %s, so the quietest are judged together; choose wider ones with --areas",
			show.Caution.Render("MERGED:"), show.Count(uint64(areas.GetLimit())))
	}
	return text
}

func keptText(kept *treelinev1.KeptFlows) string {
	switch {
	case kept == nil || kept.GetOff() && kept.GetFiles() == 0:
		return "off"
	case kept.GetOff():
		return fmt.Sprintf("off; %s from before stay until they expire", show.Bytes(kept.GetBytes()))
	}
	if kept.GetSince() == nil {
		return "none yet"
	}
	since, fine := kept.GetSince().AsTime(), kept.GetFineSince().AsTime()
	text := "since " + since.Format(time.RFC3339)
	switch {
	case kept.GetFineSince() == nil:
		text += ", all coarse"
	case fine.After(since):
		text += ", coarse before " + fine.Format(time.RFC3339)
	}
	if files := kept.GetUnmaskedFiles(); files > 0 {
		text += fmt.Sprintf("; files yet to be masked: %d", files)
	}
	return fmt.Sprintf("%s; %s of %s", text, show.Bytes(kept.GetBytes()), show.Bytes(kept.GetMaxBytes()))
}

func lastTickText(s *treelinev1.StatusResponse, now time.Time) string {
	if s.GetTick() == nil {
		return show.Absent
	}
	tick := s.GetTick().AsTime()
	if age := now.Sub(tick); age > show.OldAfter {
		return fmt.Sprintf("%s %s %v ago", tick.Format(time.RFC3339), show.Caution.Render("OLD:"), age.Round(time.Second))
	}
	return tick.Format(time.RFC3339)
}

func inputText(in *treelinev1.Input) string {
	var text show.Labelled
	if in.GetSource() == "" {
		text.Line("Input", "none, so the site is missing from every metric of traffic")
		return text.String()
	}
	text.Line("Input", "%s (%s)", show.Printable(in.GetSource()), in.GetState())
	if in.GetProblem() != "" {
		text.Line("Problem", "%s", show.Alarm.Render(show.Printable(in.GetProblem())))
	}
	if in.GetExports() != nil {
		return text.String() + show.ExportsText(in)
	}
	text.Line("Read", "%s: %s (%s), %s late", show.Counted(in.GetFrames(), "frame"),
		show.Counted(in.GetIpPackets(), "IP packet"), show.Bytes(in.GetIpBytes()), show.Count(in.GetLate()))
	text.Line("Dropped", "%s, %s not IP, %s malformed", show.Counted(in.GetDuplicates(), "duplicate"),
		show.Count(in.GetNotIp()), show.Count(in.GetMalformed()))
	text.Line("Flows", "%s in the table, %s begun, %s evicted", show.Count(in.GetFlows()),
		show.Count(in.GetFlowsBegun()), show.Count(in.GetFlowsEvicted()))
	return text.String() + show.InterfaceTable(in.GetInterfaces())
}

func queueTable(queues []*treelinev1.Queue) string {
	t := show.NewTable("QUERIES", ">WEIGHT", ">WAITING", ">LIMIT", ">SERVED", ">FORWARDED", ">REFUSED")
	for _, q := range queues {
		weight, waiting, limit := uint64(q.GetWeight()), uint64(q.GetWaiting()), uint64(q.GetLimit())
		t.Add(q.GetClass(), show.Count(weight), show.Count(waiting), show.Count(limit),
			show.Count(q.GetServed()), show.Count(q.GetForwarded()), show.Count(q.GetRefused()))
	}
	return t.String()
}

func linkTable(links []*treelinev1.Link, now time.Time) string {
	if len(links) == 0 {
		return "No stream is open to another node.\n"
	}
	t := show.NewTable("PEER", "STREAM", ">OPEN FOR", ">SENT", ">UPDATES", ">RECEIVED")
	for _, link := range links {
		direction, traffic := "out", link.GetTraffic()
		if link.GetInbound() {
			direction = "in"
		}
		t.Add(link.GetPeer(), direction, now.Sub(link.GetOpened().AsTime()).Round(time.Second).String(),
			show.Bytes(traffic.GetBytesSent()), show.Count(traffic.GetUpdatesSent()), show.Bytes(traffic.GetBytesReceived()))
	}
	return t.String()
}
