package alert

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/floodkey"
)

// attacksIn turns an answer of the metric of floods into one that the judge can read: it has a key
// for each attack that shows, with its packets a second.
func (e *evaluator) attacksIn(answer *aggregate.Answer) *aggregate.Answer {
	e.attacks.Observe(answer, e.service.config.FloodSettings())
	shown := *answer
	shown.Top, shown.Floor = nil, 0
	shown.Values = []aggregate.Value{{Name: "packets", Unit: aggregate.PacketsPerSecond, Known: answer.Sites > 0}}
	for _, attack := range e.attacks.Open() {
		key := e.floodKey(attack.Target)
		listed := slices.ContainsFunc(shown.Top, func(k aggregate.KeyRange) bool { return k.Key == key })
		if attack.Seen != answer.Tick || listed {
			continue
		}
		rate, k := attack.Rates[floodkey.Packets], aggregate.KeyRange{Key: key}
		k.Lo, k.Hi = uint64(max(rate.Lo, 1)), uint64(max(rate.Hi, 1))
		shown.Top = append(shown.Top, k)
	}
	return &shown
}

// floodKey keeps the key under which an attack first fired, though its target sharpens or widens.
func (e *evaluator) floodKey(target netip.Prefix) string {
	for _, i := range e.state.Incidents {
		fired, err := spelling.ExactPrefix(i.Key)
		if i.Firing() && err == nil && fired.Overlaps(target) {
			return i.Key
		}
	}
	return floodkey.TargetText(target)
}

func floodSummary(i judge.Incident) string {
	if !i.Firing() {
		return fmt.Sprintf("the flood on %s is over", i.Key)
	}
	rate := incident.RangeText(&treelinev1.Range{Lo: i.Began.Lo, Hi: i.Began.Hi}, string(i.Began.Unit))
	return fmt.Sprintf("flood on %s, %s", i.Key, rate)
}

// filtering is all that a script would act on.
func filtering(i *incident.Incident) string {
	return fmt.Sprint(i.GetWhere(), i.GetBlackhole(), len(i.GetFilters()))
}

// retellFloods has a flood told again once more is known of how to filter it. Its first notice does not wait for that.
func (e *evaluator) retellFloods() {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	for n, i := range e.state.Incidents {
		told, found := e.filtering[i.Key]
		if !found || !i.Firing() {
			continue
		}
		now := e.recorder.OfAlert(noWait, e.rule.written.GetName(), i.Key)
		if now != nil && filtering(now) != told {
			e.state.Incidents[n].Told = false
		}
	}
}

// noteFiltering remembers what the receiver has accepted of each flood.
func (e *evaluator) noteFiltering(a attempt) {
	for _, i := range a.notices {
		if e.rule.On == judge.Flood && i.Firing() {
			e.filtering[i.Key] = filtering(a.incidents[i.Key])
		} else {
			delete(e.filtering, i.Key)
		}
	}
}
