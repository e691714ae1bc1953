//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/packet"
)

// judge plays a capture into a site as a node does, but in the capture's time. It returns each second's status.
func (t trial) judge(ctx context.Context, folder string, measured truth) (seconds []congestion.Status, err error) {
	tick := aggregate.Tick(measured.Begin.Unix())
	config := site.Config{Window: measured.Window, Since: tick}
	if t.capacity {
		config.Judging.Capacity.Down = linkRate
	}
	s, err := site.New(config)
	if err != nil {
		return nil, err
	}
	stream, err := capture.OpenStream(ctx, t.captures(folder))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	exports := input.NewExports(netflow.Config{})
	closeUpTo := func(at time.Time) {
		for ; !(tick + 1).Time().After(at); tick++ {
			if t.exports {
				exports.Look(s, tick+1)
			}
			s.Tick(tick + 1)
			seconds = append(seconds, s.Congestion())
		}
	}
	for {
		f, err := stream.Next()
		if errors.Is(err, io.EOF) {
			closeUpTo(measured.Begin.Add(3 * measured.Window))
			return seconds, nil
		}
		if err != nil {
			return nil, err
		}
		closeUpTo(time.Unix(0, f.Time))
		if t.exports {
			exports.Take(s, netip.AddrPortFrom(server, collectorPort), f.Time, datagramOf(f))
		} else {
			s.Add(f)
		}
	}
}

func datagramOf(f *packet.Frame) []byte {
	const udpHeader = 8
	var p packet.Packet
	if packet.Decode(f, &p) != packet.IP || len(p.Content()) < udpHeader {
		return nil
	}
	return p.Content()[udpHeader:]
}

// An outcome holds the verdicts against the truth.
type outcome struct {
	last  congestion.Status
	signs []string      // those raised at the end, where the trouble is
	after time.Duration // from the change until that place was congested for good; 0 if it is not
	fault string        // empty if all is right
}

// assess wants nothing raised in the calm, nor ever where there is no trouble, and the troubled place congested
// at the end. A site may not be raised by one cell, but the areas of a congested site may.
func (t trial) assess(measured truth, seconds []congestion.Status) outcome {
	change := 2 * int(measured.Window/time.Second)
	calm, changed := seconds[:change], seconds[change:]
	o := outcome{last: changed[len(changed)-1]}
	o.signs = t.troubled(o.last).Raised()
	for i, status := range changed {
		if t.troubled(status).State == congestion.Congested {
			o.after = cmp.Or(o.after, time.Duration(i+1)*time.Second)
		} else {
			o.after = 0
		}
	}
	expected := !t.staysCalm && t.reach != oneSubscriber
	switch {
	case measured.congested() == t.staysCalm:
		o.fault = "the situation did not come about"
	case slices.ContainsFunc(calm, anyRaised):
		o.fault = "raised in the calm"
	case !expected && slices.ContainsFunc(changed, anyRaised):
		o.fault = "raised with no cause"
	case t.reach == oneCell && slices.ContainsFunc(changed, raisedBeyondCell):
		o.fault = "raised beyond the cell"
	case expected && o.after == 0:
		o.fault = "missed"
	case calm[change-1].State != congestion.Normal:
		o.fault = "the calm was " + calm[change-1].State.String()
	case (!expected || t.reach == oneCell) && o.last.State != congestion.Normal:
		o.fault = "the site is not normal"
	}
	return o
}

// troubled is the verdict on the place that the change is about.
func (t trial) troubled(status congestion.Status) congestion.Verdict {
	if t.reach != oneCell {
		return status.Verdict
	}
	if i := slices.IndexFunc(status.Areas, isCell); i >= 0 {
		return status.Areas[i].Verdict
	}
	return congestion.Verdict{}
}

func isCell(a congestion.AreaVerdict) bool { return a.Area.Prefix == cell }

func anyRaised(s congestion.Status) bool { return s.State >= congestion.Warning || s.RaisedAreas > 0 }

func raisedBeyondCell(s congestion.Status) bool {
	s.RaisedAreas = len(slices.DeleteFunc(slices.Clone(s.Areas), isCell))
	return anyRaised(s)
}

// String gives the columns from SITE on.
func (o outcome) String() string {
	areas, after, result := fmt.Sprint(o.last.RaisedAreas), "-", "right"
	if o.last.RaisedAreas == 1 {
		areas = o.last.Areas[0].Area.String()
	}
	if o.after > 0 {
		after = o.after.String()
	}
	if o.fault != "" {
		result = "WRONG: " + o.fault
	}
	signs := cmp.Or(strings.Join(o.signs, ","), "-")
	return strings.Join([]string{o.last.State.String(), areas, after, signs, result}, "\t")
}
