// Package doctor says whether a site's feed can support its metrics. It looks at
// captures, or for a while at interfaces or a collector's port, and makes the
// same checks each time, so that a reader also learns what is fine.
//
// It judges frames and not seconds, so it uses a site's packet path but no Site. It opens
// its own input, and touches no node or store.
package doctor

import (
	"fmt"
	"slices"
	"time"
)

// A Report is what one look at a feed found.
type Report struct {
	Unit   string  `json:"unit"` // what the feed is made of: "frames" or "records"
	Count  uint64  `json:"count"`
	Kinds  []Kind  `json:"kinds"` // the most frequent first
	Checks []Check `json:"checks"`
}

// A Kind is a link type with its encapsulations, or an exporter with its formats.
type Kind struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}

// A Check is one question about a feed, and its answer.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Saw    string `json:"saw"`

	// These are set for a Problem.
	Metrics []string `json:"metrics"` // the built-in ones that suffer, if any
	Effect  string   `json:"effect,omitempty"`
	Change  string   `json:"change,omitempty"`
}

// A Status is how a check came out.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Problem Status = "problem"
	Unknown Status = "unknown" // the feed cannot show it
)

// Groups of built-in metrics that suffer together.
var (
	noMetrics = []string{}
	verdicts  = []string{"congested_sites", "congested_areas"}
	signs     = append([]string{"rtt", "fin_no_ack", "retransmits"}, verdicts...)
	volumes   = []string{"traffic", "top_dst", "top_src", "top_flows", "top_ports", "top_dst_prefix"}
	byPort    = []string{"top_flows", "top_ports"}
	every     = slices.Concat(volumes, signs)
)

// A harm is what a check means if it finds a problem.
type harm struct {
	metrics        []string
	effect, change string
}

func judge(name string, problem bool, saw string, h harm) Check {
	if !problem {
		return Check{Name: name, Status: OK, Saw: saw, Metrics: noMetrics}
	}
	return Check{name, Problem, saw, h.metrics, h.effect, h.change}
}

func unknown(name, why string) Check {
	return Check{Name: name, Status: Unknown, Saw: why, Metrics: noMetrics}
}

// over reports whether part is more than a share of the whole.
func over(part, whole uint64, share float64) bool { return float64(part) > share*float64(whole) }

// some is like "12 of 400 frames (3.0%)".
func some(part, whole uint64, things string) string {
	if part == 0 || whole == 0 {
		return fmt.Sprintf("%d of %d %s", part, whole, things)
	}
	percent := fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
	if percent == "0.0%" {
		percent = "under 0.1%"
	}
	return fmt.Sprintf("%d of %d %s (%s)", part, whole, things, percent)
}

// firstFew keeps the first of some texts, and counts the rest.
func firstFew(texts []string, most int) []string {
	if len(texts) <= most {
		return texts
	}
	return append(texts[:most:most], fmt.Sprintf("and %d more", len(texts)-most))
}

// maxLook is the longest that a live feed is watched.
const maxLook = time.Hour

func checkLook(length time.Duration) error {
	if length <= 0 || length > maxLook {
		return fmt.Errorf("cannot look for %v; give --for a time above 0 and up to %v", length, maxLook)
	}
	return nil
}
