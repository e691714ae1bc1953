package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident"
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
		if key != "" {
			labels["key"] = key
		}
	case key != "" && r.On == judge.Congestion:
		site, area := aggregate.SplitAreaKey(key)
		labels["site"] = string(site)
		if area != "" {
			labels["area"] = area
		}
	case key != "" && r.On == judge.Flood:
		labels["target"] = key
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

type coverage struct {
	Sites    int     `json:"sites"`
	Expected int     `json:"expected"`
	Lag      *uint64 `json:"lag_s"`
}

// bounds have no Hi for a percentile that may lie over the last edge.
type bounds struct {
	Lo float64  `json:"lo"`
	Hi *float64 `json:"hi"`
}

func boundsOf(e *judge.Evidence) *bounds {
	if e.Hi == judge.Unbounded {
		return &bounds{Lo: e.Lo}
	}
	return &bounds{e.Lo, &e.Hi}
}

// A rate has no Hi while a window is not full.
type rate struct {
	Lo   float64        `json:"lo"`
	Hi   *float64       `json:"hi"`
	Unit aggregate.Unit `json:"unit"`
}

func rateOf(e *judge.Evidence) *rate {
	if !e.Pace.HasRate() {
		return nil
	}
	lo, hi := e.Pace.Rate(e.Lo, e.Hi)
	if e.Pace.Warming {
		return &rate{lo, nil, e.Pace.Unit}
	}
	return &rate{lo, &hi, e.Pace.Unit}
}

// A notice is what a webhook gets.
type notice struct {
	ID       string            `json:"id"`
	Status   string            `json:"status"`
	Labels   map[string]string `json:"labels"`
	Summary  string            `json:"summary"`
	Since    time.Time         `json:"since"`
	Time     time.Time         `json:"time"`
	Range    *bounds           `json:"range"`
	Unit     aggregate.Unit    `json:"unit,omitempty"`
	Rate     *rate             `json:"rate,omitempty"`
	Coverage *coverage         `json:"coverage"`
	Sender   dht.Site          `json:"sender"`
	Fields   map[string]string `json:"fields,omitempty"`

	Certain     *bool    `json:"certain"`
	Confidence  *float64 `json:"confidence"`
	WideBy      []string `json:"wide_by"`
	Overlapping []string `json:"overlapping"`

	details
}

const firingStatus = "firing"

func (r *rule) notice(i judge.Incident, sender dht.Site) notice {
	e := latest(i)
	n := notice{
		ID: r.identity(i.Key), Status: "resolved", Labels: r.labels(i.Key), Summary: r.summary(i),
		Since: i.Began.Tick.Time(), Time: e.Tick.Time(), Sender: sender, Fields: i.Fields,
	}
	if i.Firing() {
		n.Status = firingStatus
	}
	if !i.Withdrawn {
		n.Range, n.Unit, n.Coverage = boundsOf(e), r.unit(e), &coverage{Sites: e.Sites, Expected: e.Expected}
		n.Rate = rateOf(e)
	}
	if b := e.Basis; b != nil {
		n.Certain, n.Confidence, n.Coverage.Lag = new(b.Certain()), &b.Confidence, &b.Lag
		n.WideBy = append([]string{}, api.Strings[string](b.Causes)...)
		n.Overlapping = append([]string{}, api.Strings[string](b.Overlapping)...)
	}
	if r.On == judge.Event {
		n.Range = nil
	}
	return n
}

// annotations have what may change while an alert fires, and so cannot be a label.
func (n notice) annotations() map[string]string {
	annotations := map[string]string{"summary": n.Summary, "id": n.ID, "sender": string(n.Sender)}
	n.annotate(annotations)
	for name, value := range n.Fields {
		annotations["field_"+name] = value
	}
	if n.Confidence == nil {
		return annotations
	}
	annotations["certain"] = strconv.FormatBool(*n.Certain)
	annotations["confidence"] = strconv.FormatFloat(*n.Confidence, 'f', -1, 64)
	annotations["lag_s"] = strconv.FormatUint(*n.Coverage.Lag, 10)
	for name, words := range map[string][]string{"wide_by": n.WideBy, "overlapping": n.Overlapping} {
		if len(words) > 0 {
			annotations[name] = strings.Join(words, ",")
		}
	}
	return annotations
}

// body is what to post, as JSON, to the rule's receiver.
func (a *attempt) body(sender dht.Site, now time.Time) ([]byte, error) {
	var notices []notice
	for _, i := range a.notices {
		n := a.rule.notice(i, sender)
		behind := a.incidents[i.Key]
		n.details = detailsOf(behind, a.missing)
		if i.Firing() && behind.GetKind() == incident.Flood { // which has its vector and its bits too
			n.Summary = behind.GetSummary()
		}
		notices = append(notices, n)
	}
	if a.rule.written.GetReceiver() != alertmanager {
		return json.Marshal(map[string]any{"alerts": notices, "text": chatText(notices)})
	}
	var alerts []map[string]any
	for _, n := range notices {
		alert := map[string]any{"labels": n.Labels, "startsAt": n.Since, "endsAt": n.Time, "annotations": n.annotations()}
		if n.Status == firingStatus {
			alert["endsAt"] = now.Add(noticeLife)
		}
		if n.Link != nil {
			alert["generatorURL"] = n.Link
		}
		alerts = append(alerts, alert)
	}
	return json.Marshal(alerts)
}
