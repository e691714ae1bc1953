package alert

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

const (
	releasedIdle = `{"format":1,"rule":{"name":"idle2","on":"threshold","zone":"/","metric":"load","value":"load",` +
		`"under":1,"when":"possibly","for_s":0,"receiver":"webhook","url":"http://127.0.0.1:27519/?a&b"}`
	releasedPong = `{"format":1,"rule":{"name":"pong","on":"event","zone":"/","event":"Pong","rules":"pings",` +
		`"for_s":0,"resolve_after_s":300,"receiver":"webhook","url":"http://127.0.0.1:27519/"}`
	releasedSource = "EVENT Ping(n int);\nDERIVE Pong(p.n) PATTERN Ping p WHERE p.n > 1;\n"
)

// released are entries from a store that the release 610c8e3 wrote.
var released = []ledger.Entry{
	{Kind: ledger.Metric, Name: "big", Version: 1, Value: `{"format":1,"spec":{"name":"big","kind":"sum",` +
		`"input":"traffic","values":["bytes"],"key":"src","predicate":"dst_port \u003e 1023","window_s":60,` +
		`"every_s":5,"tolerance":{"share":0.0001,"relative":0.02},"threshold":0.001}}`},
	{Kind: ledger.Metric, Name: "load", Version: 1, Value: `{"format":1,"spec":{"name":"load","kind":"sum",` +
		`"input":"record","values":["load"],"window_s":2,"every_s":1,"tolerance":{"relative":0.02}}}`},
	{Kind: ledger.Rules, Name: "pings", Version: 1, Value: "1 distributed\n" + releasedSource},
	{Kind: ledger.Alert, Name: "idle2", Version: 1, Value: releasedIdle + "}\n"},
	{Kind: ledger.Alert, Name: "pong", Version: 1, Value: releasedPong + `,"since":1798766331}` + "\n"},
	{Kind: ledger.Firing, Name: "idle2/3f51e1ef799a4ca7/b6346615d44f9935", Version: 2, Value: releasedIdle +
		`,"version":1,"state":{"incidents":[{"began":{"tick":1798766332,"lo":0,"hi":0,"sites":1,"expected":1}}]},` +
		`"failure":"connection refused"}` + "\n"},
}

func TestReleasedEntriesOpenAndAreWrittenAlike(t *testing.T) {
	s := newService(t)
	l, metrics, rules := s.config.Ledger, s.config.Metrics, s.config.Rules
	l.Merge(l.Cluster(), released)
	rules.Refresh()
	metrics.Refresh()
	idle := s.List().GetAlerts()[0]
	if len(idle.GetFiring()) != 1 || idle.GetProblem() != "its receiver takes no notices: connection refused" {
		t.Errorf("got %v", idle)
	}

	unchanged := func(applied []*treelinev1.Applied, err error) {
		t.Helper()
		if err != nil || applied[0].GetOutcome() != "unchanged" {
			t.Errorf("got %v, %v", applied, err)
		}
	}
	unchanged(rules.Apply(secret.Credential{}, []*treelinev1.RuleFile{{Name: "pings", Source: rules.Current().Find("pings").Source}}))
	for _, name := range []string{"big", "load"} {
		unchanged(metrics.Apply(secret.Credential{}, []*treelinev1.Spec{metrics.Current().Find(name).Written}))
	}
	all := s.snapshot()
	for _, r := range all.rules {
		unchanged(s.Apply(secret.Credential{}, []*treelinev1.AlertRule{r.rule.written}))
	}
	c := all.checkpoints[idle.GetFiring()[0].GetId()][0]
	e := &evaluator{service: s, revision: revision{rule: c.rule, version: c.version}, state: c.state, failure: c.failure}
	text, err := e.encode()
	if len(all.rules) != 2 || text != c.text {
		t.Errorf("of %d rules, %s is now %s, %v", len(all.rules), e.checkpointName(), text, err)
	}
	for _, old := range released {
		now, _ := l.Get(old.Kind, old.Name)
		if now != old.Value && !sameJSON(now, old.Value) {
			t.Errorf("%s is now %s", old.Value, now)
		}
	}
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
