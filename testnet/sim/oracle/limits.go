package oracle

import (
	"iter"
	"slices"

	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A Limit is something that the manual says cannot be noticed.
type Limit string

// The limits.
const (
	// ThinOverlap is traffic that several sites see, but too little of it to show.
	ThinOverlap Limit = "thin_overlap"
	// NewOverlap was thin a moment ago. Only the metric that carries the sample of flows knows of it at once.
	NewOverlap Limit = "new_overlap"
	// UnshownLag is an exporter that holds packets for longer than any of its records has yet shown.
	UnshownLag Limit = "unshown_lag"
	// UnshownLoss is lost datagrams that leave no gap between two that came. It excuses
	// no answer that has a confidence, which ought to allow for them.
	UnshownLoss Limit = "unshown_loss"
)

// findLimits marks the misses that some limit explains.
func (h *hearing) findLimits(misses []Miss) {
	lag := int(h.answer.Lag)
	if unshown := h.unshownLag(); unshown > lag {
		lag = unshown
		h.explain(misses, UnshownLag, h.traffic(h.newBook(), lag))
	}
	if h.answer.Confidence == 1 && h.hasUnshownLoss(lag) {
		h.explain(misses, UnshownLoss, traffic{&h.newBook().least, h.traffic(h.newBook(), lag).most})
	}
	if thin := h.thinRoutes(lag, 0); len(thin) > 0 {
		h.explain(misses, ThinOverlap, h.withCopies(thin, lag))
	}
	if thin := h.thinRoutes(lag, newFor); len(thin) > 0 && !h.specs[h.metric].CarriesFlows {
		h.explain(misses, NewOverlap, h.withCopies(thin, lag))
	}
}

// unshownLag is the least that the oldest packet in a covered site's cache will be late. It
// leaves out the sites whose nodes have had a packet as late, and so ought to expect it.
func (h *hearing) unshownLag() (lag int) {
	for site, since := range h.since {
		oldest := h.history.At(site, h.window.to).Feed.Oldest
		late := h.window.to + 1 - oldest
		if oldest > 0 && late > h.shownLag(site, since) {
			lag = max(lag, late)
		}
	}
	return lag
}

// shownLag is the longest that a site has waited for a packet, since it began to watch.
func (h *hearing) shownLag(site, since int) (lag int) {
	for second, export := range h.exports(site, since) {
		if !export.Lost {
			lag = max(lag, second-max(export.Oldest, since+1))
		}
	}
	return lag
}

// hasUnshownLoss reports whether the window lacks a datagram that some covered site lost
// before the first that it got, or after the last.
func (h *hearing) hasUnshownLoss(lag int) bool {
	for site, since := range h.since {
		var came, before, after bool
		for second, export := range h.exports(site, since) {
			came = came || !export.Lost
			after = export.Lost && second+lag > h.window.from
			before = before || after && !came
		}
		if before || after {
			return true
		}
	}
	return false
}

// exports yields those that were sent to a site since it began to watch, with their seconds.
func (h *hearing) exports(site, since int) iter.Seq2[int, workload.Export] {
	return func(yield func(int, workload.Export) bool) {
		for second := max(since, h.history.Forgotten()) + 1; second <= h.window.to; second++ {
			for _, export := range h.history.At(site, second).Feed.Exports {
				if !yield(second, export) {
					return
				}
			}
		}
	}
}

// explain blames a limit for the misses that are none against wider traffic.
func (h *hearing) explain(misses []Miss, limit Limit, wider traffic) {
	again, _ := h.compare(wider) // the first comparison has found any error
	for i, miss := range misses {
		stands := slices.ContainsFunc(again.Misses, func(m Miss) bool { return m.Name == miss.Name })
		if !stands && miss.Limit == "" {
			misses[i].Limit = limit
		}
	}
}
