package site

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/siterules"
)

func newRules(config Config) *siterules.Stage {
	if config.Runner != nil {
		return siterules.ForRunner(config.Name, config.Runner)
	}
	if config.Rules == nil {
		return nil
	}
	var events *siterules.Events
	if config.Inbox != nil {
		events = &config.Inbox.events
	}
	stage := siterules.New(config.Name, config.Rules, events)
	if from := config.Memory.Checkpoint; from != nil {
		stage.Resume(*from, config.Window)
	}
	return stage
}

func (s *Site) runRules(second *second, closed []*aggregate.Window) siterules.Outcome {
	s.rules.Follow(s.config.Rules)
	return s.rules.Tick(siterules.Second{
		Tick: second.tick, Congestion: second.congestion, StateOf: s.verdicts.StateOf,
		Windows: closed, Floods: s.floods.attacks,
		Blind: !s.sight.sawAll(), EndsLost: second.evicted || s.sight.exported,
	})
}

func (s *Site) checkpointIfDue() {
	if s.rules.CheckpointDue() {
		s.checkpoint = new(s.rules.Checkpoint())
	}
}
