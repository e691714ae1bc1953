package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
)

// Alertmanager resolves by itself what is not told again, so each notice that
// fires is repeated, and outlasts a few repeats that fail.
const (
	repeatInterval = time.Minute
	noticeLife     = 4 * repeatInterval
)

// labels are an alert's identity. They hold nothing that depends on the sender,
// the time or the limit.
func (r *rule) labels(key string) map[string]string {
	labels := map[string]string{
		"alertname": r.written.GetName(), "on": string(r.On), "zone": string(r.topic.Zone), "metric": r.topic.Metric,
	}
	switch {
	case r.On == judge.Event:
		delete(labels, "metric")
		r.addEventLabels(labels, key)
	case r.On == judge.Threshold:
		labels["value"] = r.Value
	case key != "" && r.On == judge.Congestion:
		labels["site"] = key
	case key != "":
		labels["key"] = key
	}
	for _, l := range r.written.GetLabels() {
		labels[l.GetName()] = l.GetValue()
	}
	return labels
}

// identity is a digest of the labels. With no key, it is that of the rule.
func (r *rule) identity(key string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", r.labels(key))) // a map is printed in order
	return fmt.Sprintf("%x", digest[:8])
}

func latest(i judge.Incident) *judge.Evidence { return cmp.Or(i.Ended, &i.Began) }

// summary is a notice in one line, for a person.
func (r *rule) summary(i judge.Incident) string {
	e, zone := latest(i), r.topic.Zone
	switch {
	case i.Withdrawn && e.Dormant > 0:
		return fmt.Sprintf("%s in %s is dormant: its context has ended at every site", r.topic.Metric, zone)
	case i.Withdrawn:
		return "its alert was deleted or replaced"
	case r.On == judge.Event:
		return r.eventSummary(i)
	case r.On == judge.Coverage:
		return fmt.Sprintf("%s in %s lacks %d of %d sites", r.topic.Metric, zone, e.Expected-e.Sites, e.Expected)
	case r.On == judge.Congestion:
		return i.Key + " is " + []string{"normal", "in warning", "congested"}[int(max(0, min(e.Hi, 2)))]
	}
	unit := r.unit(e)
	value, verdict := amount(unit, e.Lo, math.Floor), "not"
	if e.Hi > e.Lo {
		value += " to " + amount(unit, e.Hi, math.Ceil)
	} else {
		value = amount(unit, e.Lo, math.Round)
	}
	if certainly, possibly := r.Past(e.Range); certainly {
		verdict = "certainly"
	} else if possibly {
		verdict = "possibly"
	}
	return fmt.Sprintf("%s of %s in %s is %s, %s %s %s (%d of %d sites)",
		cmp.Or(i.Key, r.Value), r.topic.Metric, zone, value, verdict, r.side(), amount(unit, r.Limit, math.Round),
		e.Sites, e.Expected)
}

// unit is that of the evidence. A stored incident may have none.
func (r *rule) unit(e *judge.Evidence) aggregate.Unit {
	if r.Share {
		return aggregate.Fraction
	}
	return e.Unit
}

// amount keeps every digit, so that a range can be held against its limit. It
// rounds to four decimals, in the direction that keeps a range true.
func amount(unit aggregate.Unit, x float64, round func(float64) float64) string {
	const decimals = 1e4
	sign := ""
	switch unit {
	case "", aggregate.Count, aggregate.Severity:
	case aggregate.Fraction:
		x, sign = 100*x, "%"
	default:
		sign = " " + string(unit)
	}
	if x != math.Trunc(x) {
		x = round(x*decimals) / decimals
	}
	return strconv.FormatFloat(x, 'f', -1, 64) + sign
}

type coverage struct {
	Sites    int `json:"sites"`
	Expected int `json:"expected"`
}

// A notice is what a webhook gets.
type notice struct {
	ID       string            `json:"id"`
	Status   string            `json:"status"`
	Labels   map[string]string `json:"labels"`
	Summary  string            `json:"summary"`
	Since    time.Time         `json:"since"`
	Time     time.Time         `json:"time"`
	Range    *judge.Range      `json:"range"`
	Unit     aggregate.Unit    `json:"unit,omitempty"`
	Coverage *coverage         `json:"coverage"`
	Sender   dht.Site          `json:"sender"`
	Fields   map[string]string `json:"fields,omitempty"`
}

func (r *rule) notice(i judge.Incident, sender dht.Site) notice {
	e := latest(i)
	n := notice{
		ID: r.identity(i.Key), Status: "resolved", Labels: r.labels(i.Key), Summary: r.summary(i),
		Since: i.Began.Tick.Time(), Time: e.Tick.Time(), Sender: sender, Fields: i.Fields,
	}
	if i.Firing() {
		n.Status = "firing"
	}
	if !i.Withdrawn {
		n.Range, n.Unit, n.Coverage = &e.Range, r.unit(e), &coverage{e.Sites, e.Expected}
	}
	if r.On == judge.Event {
		n.Range = nil
	}
	return n
}

// body is what to post, as JSON, to the rule's receiver.
func (r *rule) body(owed []judge.Incident, sender dht.Site, now time.Time) ([]byte, error) {
	var notices []notice
	var alerts []map[string]any
	for _, i := range owed {
		n := r.notice(i, sender)
		ends := n.Time
		if i.Firing() {
			ends = now.Add(noticeLife)
		}
		annotations := map[string]string{"summary": n.Summary, "id": n.ID, "sender": string(sender)}
		for name, value := range n.Fields {
			annotations["field_"+name] = value
		}
		notices, alerts = append(notices, n), append(alerts, map[string]any{
			"labels": n.Labels, "startsAt": n.Since, "endsAt": ends, "annotations": annotations,
		})
	}
	if r.written.GetReceiver() == alertmanager {
		return json.Marshal(alerts)
	}
	return json.Marshal(map[string]any{"alerts": notices})
}
