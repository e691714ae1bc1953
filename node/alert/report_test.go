package alert

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/query/ask"
)

func (l *lab) incidents(kind string) []*incident.Incident {
	request := &treelinev1.ListIncidentsRequest{Kind: kind}
	list, err := incident.List(l.Context(), &l.records, request, incident.View{MayAsk: true}, time.Now())
	must(l.T, err)
	return list.GetIncidents()
}

func TestANoticeNamesTheLostSitesAndItsIncidentOutlivesTheSender(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		fired := firing(l)
		if fmt.Sprint(fired.Lost) != "[far]" || *fired.Explanation != "Answers lack far." ||
			!strings.HasPrefix(*fired.Link, "https://noc.example.net/#ask=") || fired.annotations()["lost"] != "far" {
			l.Errorf("got %+v", fired)
		}
		l.nodes[0].stop()
		l.expect(time.Minute)
		l.lack(false)
		resolved := l.expect(2*time.Second, "resolved from 1")[0]
		all := l.incidents(incident.Alert)
		if len(all) != 1 || all[0].GetId() != *fired.Incident || all[0].GetEndUnseen() ||
			!all[0].GetEnded().AsTime().Equal(resolved.Time) || fmt.Sprint(resolved.Lost) != "[far]" {
			l.Errorf("after %+v: got %v", resolved, all)
		}
	})
}

// hangingFlows never answer.
type hangingFlows struct{}

func (hangingFlows) Ask(ctx context.Context, _ *ask.Question, _ ask.Progress) (*treelinev1.FlowAnswer, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (hangingFlows) Draw(ctx context.Context, _ *ask.Question, _ float64) (*ask.Drawing, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAFloodPagesOnceThoughItPulsesAndIsNeverExplained(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		flood := func(target string) { l.with(func() { l.flooded = target }) }
		l.apply("name: attack\non: flood\n" + hook)
		l.expect(2*time.Second + time.Millisecond)
		flood("192.0.2.7")
		fired := l.expect(2*time.Second+headStart+reconcileInterval+explanationWait, "firing from 0")[0]
		if f := fired.Flood; fired.Labels["target"] != "192.0.2.7" || *f.Blackhole != "192.0.2.7/32" || len(f.Filters) != 0 {
			l.Errorf("got %+v, %+v", fired, f)
		}
		flood("")
		l.expect(20 * time.Second)
		flood("192.0.2.7")
		l.nodes[0].stop()
		l.expect(time.Minute)
		flood("")
		l.expect(28 * time.Second)
		l.expect(5*time.Second, "resolved from 1")
		if all := l.incidents(incident.Flood); len(all) != 1 || all[0].GetId() != *fired.Incident || all[0].GetEnded() == nil {
			l.Errorf("got %v", all)
		}
	})
}

func TestAFloodIsToldAgainWhenItsFilterChanges(t *testing.T) {
	inLab(t, 1, func(l *lab) {
		l.apply("name: attack\non: flood\n" + hook)
		l.with(func() { l.flooded = "192.0.2.0/28" })
		first := l.expect(5*time.Second, "firing from 0")[0]
		l.with(func() { l.flooded = "192.0.2.7" })
		again := l.expect(time.Minute, "firing from 0")[0]
		if again.ID != first.ID || *again.Flood.Blackhole != "192.0.2.7/32" {
			l.Errorf("got %+v", again.Flood)
		}
	})
}

func TestUsersTextStaysTextInAChat(t *testing.T) {
	n := notice{
		Status: firingStatus, Labels: map[string]string{"alertname": "site_lost"},
		Summary: "x=```\n<!channel> @here &lt; *a*\u202e", details: details{Explanation: new("<http://a|b>"), Link: new("http://p/#ask=bytes")},
	}
	const want = "```\nFIRING site_lost: x=''' ‹!channel› @\u200bhere ＆lt; *a* \n‹http://a|b›\n```\nhttp://p/#ask=bytes"
	if got := chatText([]notice{n}); got != want {
		t.Errorf("got %q", got)
	}
	n.Summary = strings.Repeat("é", 5000)
	if got := chatText([]notice{n, n, n, n, n}); len(got) > maxText || !strings.HasSuffix(got, "\nand 3 more") {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestAPeakPastTheLastEdgeHasNoUpperBound(t *testing.T) {
	i := judge.Incident{Began: judge.Evidence{Range: judge.Range{Lo: 5, Hi: judge.Unbounded}}}
	if peak := new(rule).peaks(i)[0]; !math.IsInf(peak.GetRange().GetHi(), 1) {
		t.Errorf("got %v", peak)
	}
}
