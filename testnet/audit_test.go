package testnet_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// A source is all that a site was given.
type source struct {
	generator *traffic.Generator
	starts    []time.Time // of each run of its node
	// skewed says that its clock has been set. Its windows then began again at a
	// moment of its own, so while it warms it may hold any part of its traffic.
	skewed bool
	// answers counts those that covered it and were found true.
	answers int
}

// An auditor knows the exact values of traffic, top_dst and top_src.
type auditor map[dht.Site]*source

// audit says why an answer is false, or returns nil.
func (a auditor) audit(answer *treelinev1.Answer) error {
	coverage := answer.GetCoverage()
	candidates := slices.DeleteFunc(zone(answer.GetZone()), func(site dht.Site) bool {
		return slices.Contains(coverage.GetMissing(), string(site))
	})
	// A host that has yet to hear of a site does not name it as missing. Only then
	// is there more than one choice.
	err := errors.New("it covers more sites than it can")
	for choice := range 1 << len(candidates) {
		var covered dht.Set
		for i, site := range candidates {
			if choice>>i&1 == 1 {
				covered = append(covered, site)
			}
		}
		if len(covered) != int(coverage.GetSites()) {
			continue
		}
		if err = a.auditOver(covered, answer); err == nil {
			for _, site := range covered {
				a[site].answers++
			}
			break
		}
	}
	return err
}

func (a auditor) auditOver(covered dht.Set, answer *treelinev1.Answer) error {
	// The exact values lie between these, which differ only for a skewed site.
	least, most := map[string]uint64{}, map[string]uint64{}
	end := answer.GetTime().AsTime()
	for _, site := range covered {
		s, from := a[site], end.Add(-time.Duration(answer.GetWindowS())*time.Second)
		for _, start := range s.starts {
			if start.After(from) && start.Before(end) {
				from = start
			}
		}
		totals, err := traffic.Sum(from, end, s.generator)
		if err != nil {
			return err
		}
		for name, exact := range cellsOf(answer.GetMetric(), totals) {
			if most[name] += exact; !s.skewed || answer.GetCoverage().GetWarming() == 0 {
				least[name] += exact
			}
		}
	}
	var misses []error
	hold := func(name string, lo, hi float64) {
		if float64(most[name]) < lo || hi < float64(least[name]) {
			misses = append(misses, fmt.Errorf("%s is %d, not %.0f to %.0f", name, most[name], lo, hi))
		}
		delete(least, name)
	}
	for _, v := range answer.GetValues() {
		if v.GetRange() != nil {
			hold(v.GetName(), v.GetRange().GetLo(), v.GetRange().GetHi())
		}
	}
	for _, k := range answer.GetTop() {
		hold(k.GetKey(), float64(k.GetLo()), float64(k.GetHi()))
	}
	for unlisted := range least {
		hold(unlisted, 0, float64(answer.GetFloor()))
	}
	return errors.Join(misses[:min(len(misses), 3)]...)
}

func cellsOf(metric string, t *traffic.Totals) map[string]uint64 {
	cells := map[string]uint64{"bytes": t.Bytes}
	if metric == "traffic" {
		cells["packets"], cells["sessions"] = t.Packets, t.Sessions
	}
	for address, bytes := range map[string]map[netip.Addr]uint64{"top_dst": t.ByDestination, "top_src": t.BySource}[metric] {
		cells[address.String()] = bytes
	}
	return cells
}
