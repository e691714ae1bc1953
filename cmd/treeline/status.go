package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

func statusCommand() *cobra.Command {
	var flags clientFlags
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
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return askAndPrint(cmd, &flags, (*api.Client).Status, &request,
				func(s *treelinev1.StatusResponse) string { return statusText(s, time.Now()) })
		},
	}
	flags.register(cmd, "print one JSON object")
	cmd.Flags().StringVar(&request.Site, "site", "", "the `site` to describe (default the node that is asked)")
	return cmd
}

// labelled is lines that each begin with a label.
type labelled struct{ strings.Builder }

const labelWidth, lineWidth = 12, 80

// line wraps its text, and indents the further lines.
func (l *labelled) line(label, format string, args ...any) {
	text := lipgloss.Wrap(fmt.Sprintf(format, args...), lineWidth-labelWidth, "")
	fmt.Fprintf(l, "%s%s\n", bold.Width(labelWidth).Render(label), strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", labelWidth)))
}

func statusText(s *treelinev1.StatusResponse, now time.Time) string {
	var node, congestion, links labelled
	node.line("Site", "%s", s.GetSite())
	node.line("Addresses", "listen %s, gossip %s", s.GetListen(), cmp.Or(s.GetGossip(), absent))
	started := s.GetStarted().AsTime()
	node.line("Started", "%s (%v ago)", started.Format(time.RFC3339), now.Sub(started).Round(time.Second))
	node.line("Last tick", "%s", lastTickText(s, now))
	if s.ClockOffsetS != nil {
		node.line("Clock", "%+.3f s from its peers' median", s.GetClockOffsetS())
	}
	for _, file := range s.GetFiles() {
		if file.Problem != nil {
			node.line("Disk", "%s %s", caution.Render(file.GetName()+" cannot be written:"), file.GetProblem())
		}
	}
	node.line("Metrics", "%s", strings.Join(s.GetMetrics(), ", "))

	congestion.line("Congestion", "%s", styledState(s.GetCongestion().GetState()))
	congestion.WriteString(signTable(s.GetCongestion()))

	total := s.GetTotal()
	links.line("Sent", "%s in %s with %s; %s of gossip", humanBytes(total.GetBytesSent()),
		counted(total.GetFramesSent(), "frame"), counted(total.GetUpdatesSent(), "update"), humanBytes(s.GetGossipBytesSent()))
	links.line("Received", "%s in %s; %s bad", humanBytes(total.GetBytesReceived()),
		counted(total.GetFramesReceived(), "frame"), humanCount(s.GetBadFrames()))
	links.WriteString(linkTable(s.GetLinks(), now))
	return strings.Join([]string{node.String(), inputText(s.GetInput()), congestion.String(), queueTable(s.GetQueues()), links.String()}, "\n")
}

func lastTickText(s *treelinev1.StatusResponse, now time.Time) string {
	if s.GetTick() == nil {
		return absent
	}
	tick := s.GetTick().AsTime()
	if age := now.Sub(tick); age > oldAfter {
		return fmt.Sprintf("%s %s %v ago", tick.Format(time.RFC3339), caution.Render("OLD:"), age.Round(time.Second))
	}
	return tick.Format(time.RFC3339)
}

func inputText(in *treelinev1.Input) string {
	var text labelled
	if in.GetSource() == "" {
		text.line("Input", "none, so the site is missing from every metric of traffic")
		return text.String()
	}
	text.line("Input", "%s (%s)", printable(in.GetSource()), in.GetState())
	if in.GetProblem() != "" {
		text.line("Problem", "%s", alarm.Render(printable(in.GetProblem())))
	}
	if in.GetExports() != nil {
		return text.String() + exportsText(in)
	}
	text.line("Read", "%s: %s (%s), %s late", counted(in.GetFrames(), "frame"),
		counted(in.GetIpPackets(), "IP packet"), humanBytes(in.GetIpBytes()), humanCount(in.GetLate()))
	text.line("Dropped", "%s, %s not IP, %s malformed", counted(in.GetDuplicates(), "duplicate"),
		humanCount(in.GetNotIp()), humanCount(in.GetMalformed()))
	text.line("Flows", "%s in the table, %s begun, %s evicted", humanCount(in.GetFlows()),
		humanCount(in.GetFlowsBegun()), humanCount(in.GetFlowsEvicted()))
	return text.String() + interfaceTable(in.GetInterfaces())
}

func signTable(c *treelinev1.Congestion) string {
	t := newTable("SIGN", ">VALUE", ">BASELINE", ">SAMPLES", "RAISED")
	for _, sign := range c.GetSigns() {
		raised := "no"
		if sign.GetRaised() {
			raised = alarm.Render("yes")
		}
		t.add(sign.GetName(), signFigure(sign, sign.Value), signFigure(sign, sign.Baseline), humanCount(sign.GetSamples()), raised)
	}
	return t.String()
}

func signFigure(sign *treelinev1.Sign, figure *float64) string {
	if figure == nil {
		return absent
	}
	return unit(sign.GetUnit()).one(*figure)
}

// raisedSigns gives the reasons for a state: "rtt 812 ms (baseline 41.0 ms)".
func raisedSigns(c *treelinev1.Congestion) []string {
	var reasons []string
	for _, sign := range c.GetSigns() {
		if sign.GetRaised() {
			reasons = append(reasons, fmt.Sprintf("%s %s (baseline %s)", sign.GetName(), signFigure(sign, sign.Value), signFigure(sign, sign.Baseline)))
		}
	}
	return reasons
}

func queueTable(queues []*treelinev1.Queue) string {
	t := newTable("QUERIES", ">WEIGHT", ">WAITING", ">LIMIT", ">SERVED", ">FORWARDED", ">REFUSED")
	for _, q := range queues {
		t.add(q.GetClass(), humanCount(uint64(q.GetWeight())), humanCount(uint64(q.GetWaiting())), humanCount(uint64(q.GetLimit())),
			humanCount(q.GetServed()), humanCount(q.GetForwarded()), humanCount(q.GetRefused()))
	}
	return t.String()
}

func linkTable(links []*treelinev1.Link, now time.Time) string {
	if len(links) == 0 {
		return "No stream is open to another node.\n"
	}
	t := newTable("PEER", "STREAM", ">OPEN FOR", ">SENT", ">UPDATES", ">RECEIVED")
	for _, link := range links {
		direction, traffic := "out", link.GetTraffic()
		if link.GetInbound() {
			direction = "in"
		}
		t.add(link.GetPeer(), direction, now.Sub(link.GetOpened().AsTime()).Round(time.Second).String(),
			humanBytes(traffic.GetBytesSent()), humanCount(traffic.GetUpdatesSent()), humanBytes(traffic.GetBytesReceived()))
	}
	return t.String()
}

// printable quotes text from elsewhere, such as a file's name, if a terminal
// could take any of it for a command.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
