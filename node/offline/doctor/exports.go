package doctor

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/flow"
)

// ExportOptions are those that a node would be given.
type ExportOptions struct {
	Window    time.Duration
	Rates     netflow.Rates
	Exporters []string // those that a collector accepts
}

// ExportFiles is Files for captures of NetFlow, IPFIX and sFlow datagrams.
func ExportFiles(
	ctx context.Context, paths []string, options ExportOptions, progress func(read, size int64),
) (*Report, error) {
	read, err := offline.Exports(ctx, paths, options.Rates, offline.Options{Progress: progress})
	if read == nil {
		return nil, err
	}
	source := judge("input", read.Exports.Datagrams == 0,
		some(read.Exports.Datagrams, read.Frames, "frames")+" complete an export datagram",
		harm{every, "there is nothing to measure",
			"capture the collector's UDP port with whole frames, or leave out --flows"})
	if files := wholeFiles(read.CutShort, err); files.Status == Problem {
		source = files
	}
	return exportReport(read.Exports, read.Exporters, read.Notes, netflow.Socket{}, options, source), err
}

// Collector listens on a UDP address for some time, or until ctx is done.
func Collector(ctx context.Context, address string, length time.Duration, options ExportOptions) (*Report, error) {
	if err := checkLook(length); err != nil {
		return nil, err
	}
	c, err := netflow.Listen(address, options.Exporters)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, length)
	defer stop()
	go c.Run(ctx)
	decoder := netflow.NewDecoder(netflow.Config{Rates: options.Rates})
	for d := range c.Datagrams() {
		decoder.Add(d.From, d.Time, d.Data)
	}
	decoder.Settle(math.MaxInt64)
	stats := decoder.Stats()
	source := judge("input", stats.Datagrams == 0, fmt.Sprintf("%d export datagrams came", stats.Datagrams),
		harm{every, "there is nothing to measure",
			"check the exporter's destination and the firewall, or look for longer with --for"})
	if refused, last := c.Strangers(); refused > 0 {
		source = judge("input", true,
			fmt.Sprintf("%s; %d more were refused, the last from %s", source.Saw, refused, last),
			harm{volumes, "their records are left out", "if that is your router, add it to --exporters"})
	}
	return exportReport(stats, decoder.Exporters(), decoder.Notes(), c.Socket(), options, source), nil
}

func exportReport(
	stats netflow.Stats, exporters []netflow.Exporter, notes []netflow.Note, socket netflow.Socket,
	options ExportOptions, source Check,
) *Report {
	r := &Report{Unit: "records", Count: stats.Records, Kinds: []Kind{}, Checks: []Check{source}}
	for _, e := range exporters {
		r.Kinds = append(r.Kinds, Kind{e.Address.String() + ", " + strings.Join(e.Formats, ", "), e.Records})
	}
	sortKinds(r.Kinds)
	if stats.Datagrams == 0 {
		return r
	}
	r.Checks = append(r.Checks,
		templates(stats, exporters), timeouts(stats, options.Window), sampling(stats, notes, options.Rates.Default),
		counters(stats, notes), overlap(stats, notes),
		losses(stats, socket),
		judge("undecoded", stats.Malformed > 0, fmt.Sprintf("%d datagrams or records are damaged", stats.Malformed),
			harm{volumes, "what follows the damage is left out, and ranges widen for it; much damage makes the site missing",
				"keep datagrams within the path's MTU, and capture whole frames"}),
		judge("tcp_signs", true, "flow exports have no handshakes or sequence numbers",
			harm{signs, "the signs are absent at this site, and it is unjudged unless its capacity is known",
				"state the link's capacity, or send sFlow counters; for delay and loss, capture with --interface"}),
	)
	return r
}

func templates(stats netflow.Stats, exporters []netflow.Exporter) Check {
	const mostNamed = 3
	var missing []string
	for _, e := range exporters {
		for _, template := range e.Missing {
			missing = append(missing, fmt.Sprintf("%d of %s (domain %d)", template.ID, e.Address, template.Domain))
		}
	}
	saw := fmt.Sprintf("%d sets came without their template", stats.UnreadSets())
	if len(missing) > 0 {
		saw += "; still missing: " + strings.Join(firstFew(missing, mostNamed), ", ")
	}
	return judge("templates", stats.UnreadSets() > 0, saw, harm{
		volumes, "the site is missing after every start of a node, until a window after the template has come",
		"have the exporter resend its templates every 10 to 60 s",
	})
}

func timeouts(stats netflow.Stats, window time.Duration) Check {
	if stats.Records == 0 {
		return unknown("export_timeout", "no record was decoded")
	}
	if stats.Longest == 0 {
		return unknown("export_timeout", "no record states a duration; sFlow's samples need none")
	}
	saw := fmt.Sprintf("the longest record spans %v, against a window of %v",
		stats.Longest.Round(time.Millisecond), window)
	if flow.Overlong(stats.Longest, window) {
		saw += "; long flows will read steady, but that much late"
	}
	return judge("export_timeout", stats.Longest > flow.LongestTimeout, saw, harm{
		volumes, "a node is sure of only 65 minutes' share of such a record, so its ranges are wide",
		"give the exporter an active timeout, or a firewall an interval for updates, and check its clock",
	})
}

func losses(stats netflow.Stats, socket netflow.Socket) Check {
	saw := fmt.Sprintf("%d sequence numbers were skipped", stats.Lost())
	change := "check the path from the exporter, and raise net.core.rmem_max on the collector"
	if socket.Dropped > 0 {
		saw += fmt.Sprintf(", and the socket had no room for %d datagrams", socket.Dropped)
	}
	if shortfall := socket.Shortfall(); shortfall != "" {
		saw += "; " + shortfall
	}
	return judge("drops", stats.Lost()+socket.Dropped > 0, saw, harm{
		volumes, "ranges reach higher by what the lost exports may have held; with over a fifth lost, the site is missing",
		change,
	})
}

// sampling puts what is known to be wrong before the mere fact of sampling.
func sampling(stats netflow.Stats, notes []netflow.Note, given uint32) Check {
	const name = string(netflow.OfSampling)
	saw := some(stats.Sampled, stats.Records, "records") + " are sampled"
	if stats.Unrated > 0 {
		saw = some(stats.Unrated, stats.Records, "records") + " are sampled at no known rate"
	}
	check := withNotes(judge(name, false, saw, harm{}), notes)
	switch {
	case stats.Records == 0:
		return unknown(name, "no record was decoded")
	case check.Status == Problem:
		return check
	case stats.Sampled == 0 && stats.Unstated > 0 && given == 0:
		return unknown(name, some(stats.Unstated, stats.Records, "records")+
			" state no rate and count as unsampled, though a new node may first wait ten minutes for one;"+
			" give --sampling-rate, with 1 for no sampling")
	}
	return judge(name, stats.Sampled > 0, check.Saw,
		harm{volumes, "ranges widen to hold the traffic with 99.9% confidence, and small flows may go unlisted",
			"sample more densely, if the router can bear it"})
}
