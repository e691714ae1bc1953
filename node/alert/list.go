package alert

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/judge"
)

// List describes the cluster's alerts, by name, without their URLs.
func (s *Service) List() *treelinev1.ListAlertsResponse {
	var alerts []*treelinev1.Alert
	all := s.snapshot()
	for identity, r := range all.rules {
		alerts = append(alerts, s.describe(r, all.checkpoints[identity]))
	}
	for name, cause := range all.unusable {
		alerts = append(alerts, &treelinev1.Alert{Rule: &treelinev1.AlertRule{Name: name}, Problem: &cause})
	}
	for identity, checkpoints := range all.checkpoints {
		if all.rules[identity] == nil {
			alerts = noteUnresolved(alerts, checkpoints)
		}
	}
	slices.SortFunc(alerts, func(a, b *treelinev1.Alert) int {
		return cmp.Compare(a.GetRule().GetName(), b.GetRule().GetName())
	})
	list := &treelinev1.ListAlertsResponse{Alerts: alerts}
	if site, found := s.leader(); found {
		list.Sender = new(string(site))
	}
	return list
}

// noteUnresolved shows a deleted alert for as long as its receiver fails to take its resolved notices.
func noteUnresolved(alerts []*treelinev1.Alert, checkpoints []checkpoint) []*treelinev1.Alert {
	failed := slices.IndexFunc(checkpoints, func(c checkpoint) bool { return c.failure != "" })
	if failed < 0 {
		return alerts
	}
	c := checkpoints[failed]
	name := c.rule.written.GetName()
	cause := "is tried for up to an hour, as it takes no resolved notices: " + c.failure
	heir := slices.IndexFunc(alerts, func(a *treelinev1.Alert) bool {
		return strings.EqualFold(a.GetRule().GetName(), name)
	})
	if heir >= 0 {
		alerts[heir].Problem = cmp.Or(alerts[heir].Problem, new("the receiver of the alert that it replaced "+cause))
		return alerts
	}
	return append(alerts, &treelinev1.Alert{
		Rule: &treelinev1.AlertRule{Name: name}, Unsent: uint32(len(c.state.Incidents)),
		Problem: new("it is deleted, and its receiver " + cause),
	})
}

func (s *Service) describe(current *revision, checkpoints []checkpoint) *treelinev1.Alert {
	r := current.rule
	alert := &treelinev1.Alert{Rule: proto.CloneOf(r.written)}
	alert.Rule.Url = ""
	for _, more := range alert.Rule.MoreReceivers {
		more.Url = ""
	}
	var state judge.State
	owed := make([]judge.State, len(current.singles))
	for _, c := range checkpoints {
		state.Adopt(c.state)
		place := current.place(c.rule)
		if place < 0 {
			continue
		}
		owed[place].Adopt(c.state)
		if c.failure != "" {
			alert.Problem = new(receiverName(place, len(owed)) + " takes no notices: " + c.failure)
		}
	}
	if err := s.check(r); err != nil {
		alert.Problem = new("it cannot be judged: " + err.Error())
	}
	for _, one := range owed {
		alert.Unsent += uint32(one.Unsent())
	}
	for _, i := range state.Incidents {
		if i.Firing() {
			alert.Firing = append(alert.Firing, r.describeFiring(i))
		}
	}
	return alert
}

// receiverName tells receivers apart by their places, since their URLs are never shown.
func receiverName(place, of int) string {
	if of == 1 {
		return "its receiver"
	}
	return fmt.Sprintf("its receiver %d of %d", place+1, of)
}

func (r *rule) describeFiring(i judge.Incident) *treelinev1.Firing {
	firing := &treelinev1.Firing{
		Id: r.identity(i.Key), Since: timestamppb.New(i.Began.Tick.Time()), Summary: r.summary(i),
	}
	if r.On != judge.Event {
		firing.Range = &treelinev1.Range{Lo: i.Began.Lo, Hi: i.Began.Hi}
		if i.Began.Hi == judge.Unbounded {
			firing.Range.Hi = math.Inf(1)
		}
	}
	if i.Key != "" {
		firing.Key = new(printedKey(i.Key))
	}
	return firing
}
