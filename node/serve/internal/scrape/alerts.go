package scrape

import "github.com/treeline-net/treeline/api/treelinev1"

// addAlerts takes a nil list for a call that has failed.
func (s *samples) addAlerts(list *treelinev1.ListAlertsResponse, site string) {
	if len(list.GetAlerts()) == 0 {
		return
	}
	s.gauge("alert_sender", "Whether this node is the one that judges and sends alerts.",
		oneIf(list.GetSender() == site), nil)
	for _, a := range list.GetAlerts() {
		with := labels{"alert": a.GetRule().GetName()}
		s.gauge("alert_problem", "Whether the alert cannot be judged, or its receiver takes no notices.",
			oneIf(a.Problem != nil), with)
		if a.GetRule().GetOn() != "" { // of a rule that the node cannot read, no more is known
			s.gauge("alert_firing", "The keys or sites that the alert is firing for.", float64(len(a.GetFiring())), with)
			s.gauge("alert_unsent_notices", "Notices that the receiver has yet to accept.", float64(a.GetUnsent()), with)
		}
	}
}
