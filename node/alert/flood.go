package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flood"
)

// clockSetBack is the most seconds by which an answer may be older than the last, unless the clock has been set.
const clockSetBack = 10

// attacksIn turns an answer of the metric of floods into one that the judge can read: it has a key
// for each attack that shows, with its packets a second.
func (e *evaluator) attacksIn(answer *aggregate.Answer) *aggregate.Answer {
	if answer.Tick < e.attacks.Tick()-clockSetBack { // or it would see no flood until that time came round
		e.attacks, e.attackKeys = flood.Tracker{}, nil
	}
	e.attacks.Observe(answer, e.service.config.FloodSettings())
	shown := *answer
	shown.Top, shown.Floor = nil, 0
	shown.Values = []aggregate.Value{{Name: "packets", Unit: aggregate.PacketsPerSecond, Known: answer.Sites > 0}}
	open := e.attacks.Open()
	e.attackKeys = floodKeys(open, e.attackKeys, e.state.Incidents)
	for _, attack := range open {
		key := e.attackKeys[attack.ID]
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

// floodKeys gives each open attack its key, by its ID. That stays the one under which it first fired, though its
// target sharpens or widens. A second attack, within or around the first, gets its own, and so is told too.
func floodKeys(open []flood.Attack, before map[uint64]string, incidents []judge.Incident) map[uint64]string {
	keys, owners := map[uint64]string{}, map[string]uint64{}
	for _, attack := range open {
		owners[cmp.Or(before[attack.ID], floodkey.TargetText(attack.Target))] = attack.ID
	}
	for _, attack := range open {
		keys[attack.ID] = floodkey.TargetText(attack.Target)
		for _, i := range incidents {
			fired, _ := spelling.ExactPrefix(i.Key)
			owner, owned := owners[i.Key]
			if !i.Firing() || !fired.Overlaps(attack.Target) || owned && owner != attack.ID {
				continue
			}
			keys[attack.ID] = i.Key
			if owned {
				break
			}
		}
		owners[keys[attack.ID]] = attack.ID
	}
	return keys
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
		if e.rule.On != judge.Flood || !i.Firing() || !i.Told {
			continue
		}
		now := e.recorder.OfAlert(noWait, e.rule.written.GetName(), i.Key)
		told, found := e.filtering[i.Key]
		switch {
		case !found && now.GetKind() == incident.Flood: // an earlier sender has told it, as it is stored
			e.filtering[i.Key] = filtering(now)
		case found && now != nil && filtering(now) != told:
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
