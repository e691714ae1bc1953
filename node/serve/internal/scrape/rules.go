package scrape

import "github.com/treeline-net/treeline/api/treelinev1"

// addRules takes a nil list for a call that has failed.
func (s *samples) addRules(list *treelinev1.ListRulesResponse) {
	for _, f := range list.GetFiles() {
		name, c := f.GetFile().GetName(), f.GetCounters()
		with := labels{"rules": name}
		s.gauge("rules_problem", "Whether this node cannot run the file of rules.", oneIf(f.Problem != nil), with)
		if c == nil {
			continue
		}
		s.counter("rules_input_events", "Events that the rules were given.", c.GetEvents(), with)
		s.counter("rules_derived_events", "Events that the rules derived.", c.GetDerived(), with)
		s.counter("rules_withheld_matches", "Matches whose NOT spanned a stretch in which events may have been missed.",
			c.GetWithheld(), with)
		for loss, count := range map[string]uint64{
			"unheld": c.GetUnheld(), "cut_short": c.GetCutShort(), "dropped": c.GetDropped(), "unswitched": c.GetUnswitched(),
		} {
			s.counter("rules_losses", "What the limits on rules have cost.", count, labels{"rules": name, "loss": loss})
		}
		s.gauge("rules_held_events", "Events that are held for later matches.", float64(c.GetHeld()), with)
		s.gauge("rules_waiting_matches", "Matches that wait for time to pass.", float64(c.GetWaiting()), with)
		s.gauge("rules_partitions", "Partitions that have state.", float64(c.GetPartitions()), with)
		for _, context := range f.GetContexts() {
			s.gauge("rules_context", "1 for each context that holds at the site.", 1, labels{"rules": name, "context": context})
		}
	}
}
