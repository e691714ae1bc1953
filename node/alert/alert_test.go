package alert

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

const hook = "webhook: http://127.0.0.1:1/s3cret\n"

func mustRead(t *testing.T, text string) []*treelinev1.AlertRule {
	t.Helper()
	rules, err := Read("f", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	clean := mustRead(t, "name: x\non: heavy_hitter\nzone: jp\nover: 20%\nwhen: possibly\nlabels: {a: B, c: d}\n"+hook)
	messy := mustRead(t, "\ufeff---\r\n\r\n- Name: x\r\n  ON: Heavy Hitter\r\n  zone: /JP/\r\n  over: 20 %\r\n\r\n  when: Possibly\r\n  labels: {c: d, a: B}\r\n  "+hook+"---\r\n")
	if len(messy) != 1 || !proto.Equal(clean[0], messy[0]) || clean[0].GetOverShare() != 0.2 || clean[0].GetMetric() != "top_dst" {
		t.Errorf("%v, and %v", clean, messy)
	}
	const plain = "name: x\non: coverage\nlabels:\n  a: b\n" + hook
	for _, text := range []string{strings.ReplaceAll(plain, "\n", "\n\t\n"), strings.ReplaceAll(plain, " ", "\u00a0"), "\ufeff# joined by cat\n\ufeff" + plain} {
		if got, err := Read("f", strings.NewReader(text)); err != nil || !proto.Equal(got[0], mustRead(t, plain)[0]) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestMistakesNameTheirLineAndNeverTheURL(t *testing.T) {
	const flood, rtt = "name: x\non: heavy_hitter\n" + hook, "name: x\non: threshold\nwhen: certainly\nmetric: rtt\n" + hook
	const event = "name: x\non: event\n" + hook + "event: "
	s := newService(t)
	for text, want := range map[string]string{
		"":                                      "holds no alert",
		"http://127.0.0.1/s3cret":               "f:1: this is no alert",
		"name: x\n\ton: coverage":               "f:2: ",
		"name: x\non: coverage":                 "f:1: receiver: there is none",
		"{webhook:http://127.0.0.1/s3cret}":     "f:1: field: give one of name, on",
		"name: x\non: http://h/s3cret":          "f:2: on: give one of",
		"name: x\non: congestion\nover: 1":      "f:3: over: an alert on congestion has none",
		flood + "ovr: 1":                        `f:4: field: "ovr" is unknown; did you mean "over"?`,
		flood + "name: y":                       "f:4: name is already on line 1",
		flood + "over: 5 GiB":                   "f:4: over: give a number like",
		flood + "over: 800Mb/s":                 "f:4: over: that could be bits or bytes",
		flood + "over: -1Mbit/s":                "f:4: over: give a number from 0 up",
		flood + "over: 50kpps\nwhen: possibly":  "over: that unit does not suit bytes of top_dst; give a rate like 800Mbit/s",
		flood + "over: 15000/s\nwhen: possibly": "over: that unit does not suit bytes",
		flood + "metric: congested_sites\nover: 1/s\nwhen: possibly": "severity of congested_sites has no rate",
		rtt + "value: samples\nover: 5/s":                            "over: samples of rtt has no rate; give a plain number",
		rtt + "value: p95_ms\nunder: 60MB":                           "under: that unit does not suit p95_ms of rtt; give a time like 250ms",
		"name: x\non: coverage\nover: 1/s\n" + hook:                  "f:3: over: give a plain number or a share",
		flood + "over: NaN":                                          "f:4: over: give a number like",
		flood + "over: 100%":                                         "f:4: over: no share",
		flood + "over: 1":                                            "f:1: when: say certainly",
		flood + "for: 5":                                             "f:4: for: give whole seconds",
		flood + "zone: ! jp":                                         "f:4: zone: YAML drops a leading !",
		flood + "labels: {severity: “page”}":                         "f:4: labels: it is in curly quotes",
		"{labels: {a: é!, b: ü}, zone: ! jp}":                        "f:1: zone: YAML drops a leading !",
		flood + "zone:":                                              "f:4: zone: give one plain value",
		flood + "over: 1\nwhen: possibly\nalertmanager: [http://h, http://h]":                     "f:6: alertmanager: the same URL is given twice",
		flood + "over: 1\nwhen: possibly\nalertmanager: [http://a, http://b, http://c, http://d]": "may have 4 receivers",
		flood + "over: 0.01%\nwhen: possibly":                                                     "over: top_dst lists keys only from 0.1%",
		rtt + "value: p95\nover: 1":                                                               `alert x: value: "p95" is unknown`,
		rtt + "value: samples\nunder: 0":                                                          "f:7: under: no value is under 0",
		rtt + "value: samples\nunder: 1\nover: 9":                                                 "f:7: under: give one limit",
		flood + "under: 1":                                                                        "f:4: under: an alert on heavy_hitter has none",
		rtt + "value: p95_ms\nover: 1%":                                                           "over: p95_ms of rtt is no share",

		event + "http://h/s3cret":                                 "f:4: event: name a type",
		event + "Flood\nrules: http://h/s3cret":                   "f:5: rules: give the name",
		event + "Flood\nby: [http://h/s3cret]":                    "f:5: by: name fields",
		event + "Floood":                                          `did you mean "Flood"?`,
		event + "Session":                                         "Session is an input of rules",
		event + "Flood\nfor: 5s":                                  "f:5: for: an event fires at once",
		event + "Flood\nresolve_after: 0s":                        "f:5: resolve_after: an event lasts no time",
		event + "Flood\nby: site":                                 "f:5: by: the alert is always keyed",
		event + "Flood\nresolved_by: flood":                       "f:5: resolved_by: name another type",
		event + "Flood\nresolved_by: ZoneCongested":               "one arises at sites and the other in zones",
		event + "FloodTarget\nby: [targt]":                        `did you mean "target"?`,
		event + "FloodTarget\nby: target\nresolved_by: FloodOver": `FloodOver has no field "target"`,
		event + "FloodTarget\nby: target\nlabels: {target: a}":    "f:6: labels: the alert already has a label target",
		event + "ZoneCongested\nzone: jp/a":                       "zone: ZoneCongested is derived across a zone",
		flood + "event: Flood":                                    "f:4: event: an alert on heavy_hitter has none",

		"name: x\non: coverage\nwebhook: http://u:s3cret%zz@h":             "f:3: webhook: give a URL",
		"name: x\non: coverage\nwebhook: file:///s3cret":                   "f:3: webhook: give a URL",
		"name: x\non: coverage\nlabels: {zone: a}\n" + hook:                "f:3: labels: the alert already has a label zone",
		"name: x\non: coverage\nzone: us\n" + hook:                         "alert x: zone: no site is in it",
		"name: x\non: coverage\nmetric: traffix\n" + hook:                  `did you mean "traffic"?`,
		flood + "metric: traffic\nover: 1\nwhen: possibly":                 "traffic has no key",
		strings.Repeat("name: x\non: coverage\n"+hook+"---\n", 2):          "two alerts are named x",
		strings.Repeat("name: x\non: coverage\n"+hook+"---\n", MaxRules+1): "a cluster may have 128 alerts",
	} {
		rules, err := Read("f", strings.NewReader(text))
		if err == nil {
			_, err = s.Apply(secret.Credential{}, rules)
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") || len(s.config.Ledger.All()) > 0 {
			t.Errorf("%.200q: got %s, want %s and nothing applied", text, got, want)
		}
	}
}

func TestOnlyAValueInTheUnitOfSharesTakesAShare(t *testing.T) {
	s := newService(t)
	for value, takes := range map[string]bool{"ratio": true, "resent": false} {
		const rule = "name: x\non: threshold\nmetric: retransmits\nover: 5%\nwhen: certainly\n" + hook
		_, err := s.Apply(secret.Credential{}, mustRead(t, rule+"value: "+value))
		if takes && err != nil || !takes && !strings.Contains(fmt.Sprint(err), "is no share") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestALaterFormatIsLeftAlone(t *testing.T) {
	s := newService(t)
	if err := s.config.Ledger.Put(ledger.Alert, "x", `{"format": 2, "rule": {"url": "s3cret"}}`); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(s.List()); !strings.Contains(got, "format 2") || strings.Contains(got, "s3cret") || len(s.snapshot().rules) > 0 {
		t.Error(got)
	}
}

func TestTheLargestCheckpointFitsTheLedger(t *testing.T) {
	written := mustRead(t, "name: x\non: congestion\n"+hook)[0]
	written.Url += strings.Repeat("x", MaxURL-len(written.GetUrl()))
	for n := range MaxLabels {
		written.Labels = append(written.Labels, &treelinev1.AlertLabel{Name: fmt.Sprintf("l%063d", n), Value: strings.Repeat(`"`, MaxLabelValue)})
	}
	long := judge.Evidence{Tick: 1 << 32, Range: judge.Range{Lo: math.Pi / 1e5, Hi: math.Pi / 1e5}, Sites: dht.MaxSites, Expected: dht.MaxSites}
	state := &judge.State{MissingSince: map[uint64]aggregate.Tick{}, Waiting: map[uint64]aggregate.Tick{}}
	for n := range uint64(judge.MaxIncidents) {
		state.MissingSince[^n], state.Waiting[^(n/2)] = long.Tick, long.Tick
		state.Incidents = append(state.Incidents, judge.Incident{Key: strings.Repeat("k", dht.MaxNameLength), Began: long, Ended: &long, Told: true, Widest: dht.MaxSites})
	}
	if text, err := (entry{State: state}).encode(&rule{written: written}); err != nil || len(text) > ledger.MaxValue {
		t.Errorf("%d bytes, %v", len(text), err)
	}
}

func TestAPostFollowsNoRedirectAndFailsInItsOwnWords(t *testing.T) {
	var followed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/moved":
			followed.Store(true)
		case r.URL.Path == "/s3cret":
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		case r.URL.Path == "/broken":
			panic(http.ErrAbortHandler)
		case password != "s3cret":
			http.Error(w, r.URL.String(), http.StatusForbidden)
		}
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	s := newService(t)
	for url, want := range map[string]string{
		server.URL + "/s3cret":        "it answers 307, and no redirect is followed; give the final URL",
		server.URL + "/?key=s3cret":   "it answers 403 Forbidden",
		server.URL + "/broken?s3cret": "it gives no HTTP response; check the URL's scheme and port",
		closed.URL + "/s3cret":        "connection refused",

		strings.Replace(server.URL, "//", "//me:s3cret@", 1): "<nil>",
	} {
		r := &rule{written: &treelinev1.AlertRule{Url: url}}
		if got := fmt.Sprint(s.post(t.Context(), r, nil)); got != want || followed.Load() {
			t.Errorf("%s: got %s, want %s and no redirect", url, got, want)
		}
	}
}
