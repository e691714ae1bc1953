package floodbench

import (
	"context"

	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/surge"
)

// tryTreeline replays a feed with the default settings. Each incident of a flood is an alarm.
func tryTreeline(ctx context.Context, play *surge.Play, feed, folder string, warn func(string)) ([]alarm, error) {
	config := testnet.ReplayConfig{Window: builtin.DefaultWindow, Flows: feed == SFlow, Warn: warn}
	config.Unexplained = !config.Flows // to keep so many packets' flows would take most of the time
	var err error
	if config.Flows {
		err = play.WriteExports(folder)
	} else {
		err = play.WritePackets(ctx, folder)
	}
	if err != nil {
		return nil, err
	}
	config.Captures, err = testnet.FindCaptures(folder)
	if err != nil {
		return nil, err
	}
	incidents, err := testnet.ReplayIncidents(ctx, config)
	if err != nil {
		return nil, err
	}
	var alarms []alarm
	for _, i := range incidents {
		if i.GetKind() != incident.Flood {
			continue
		}
		target, err := spelling.ExactPrefix(i.GetTarget())
		if err != nil {
			return nil, err
		}
		alarms = append(alarms, alarm{target, i.GetRaised().AsTime().Sub(surge.Start), i.GetWhere()})
	}
	return alarms, nil
}
