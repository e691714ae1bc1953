package alert

import (
	"context"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/alert/judge"
)

// explanationWait is the longest that a notice is held back for its explanation.
const explanationWait = 1500 * time.Millisecond

// report tells the recorder of the latest firing of each key.
func (e *evaluator) report() {
	e.reported = e.service.now()
	latest := map[string]judge.Incident{}
	for _, i := range e.state.Incidents {
		latest[i.Key] = i
	}
	for _, i := range latest {
		e.recorder.Fire(e.incidentOf(i))
	}
}

func (e *evaluator) incidentOf(i judge.Incident) *incident.Incident {
	r := e.rule
	told := &incident.Incident{
		Kind: incident.Alert, On: new(string(r.On)), Alert: new(r.written.GetName()), Zone: string(r.topic.Zone),
		Began: timestamppb.New(i.Began.Tick.Time()), Summary: r.summary(i.WhenFired()), Peak: r.peaks(i),
	}
	if !i.Firing() {
		told.Ended = timestamppb.New(i.Ended.Tick.Time())
	}
	if i.Key != "" {
		told.Key = new(printedKey(i.Key))
	}
	switch {
	case r.On == judge.Coverage:
		for _, site := range e.missing {
			told.Sites = append(told.Sites, &treelinev1.Contributor{Name: string(site)})
		}
	case i.Key == judge.Others:
	case r.On == judge.Congestion:
		site, area := aggregate.SplitAreaKey(i.Key)
		told.Zone = string(site)
		if area != "" {
			told.Area = &area
		}
	case r.On == judge.Flood:
		told.Target = told.Key
	case r.On == judge.Event:
		told.Zone = string(i.Place)
	}
	return told
}

// peaks has the evidence that was furthest past the limit, as a rate if it has one.
func (r *rule) peaks(i judge.Incident) []*treelinev1.Peak {
	if r.On == judge.Event {
		return nil
	}
	worst := i.Worst()
	if worst.Hi == judge.Unbounded {
		worst.Hi = math.Inf(1) // as in an answer
	}
	peak := &treelinev1.Peak{
		Name: r.topic.Metric, Range: &treelinev1.Range{Lo: worst.Lo, Hi: worst.Hi}, Unit: string(r.unit(&worst)),
		Time: timestamppb.New(worst.Tick.Time()), Lowest: r.Under,
	}
	if worst.Pace.HasRate() {
		peak.Range.Lo, peak.Range.Hi = worst.Pace.Rate(worst.Lo, worst.Hi)
		peak.Unit = string(worst.Pace.Unit)
	}
	return []*treelinev1.Peak{peak}
}

// explain gives an attempt the stored incident behind each of its notices.
func (a *attempt) explain(ctx context.Context, recorder *incident.Recorder) {
	ctx, cancel := context.WithTimeout(ctx, explanationWait)
	defer cancel()
	a.incidents = map[string]*incident.Incident{}
	for _, i := range a.notices {
		a.incidents[i.Key] = recorder.OfAlert(ctx, a.rule.written.GetName(), printedKey(i.Key))
	}
}
