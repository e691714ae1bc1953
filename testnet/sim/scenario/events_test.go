package scenario_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

func TestMistakesInRulesAndEvents(t *testing.T) {
	session := func(more string) string { return "events:\n- {type: Session, rate: 1, " + more + "}" }
	for text, want := range map[string]string{
		"rules: |\n  DERIVE D(s.client)\n  PATTERN Sesion s;": `test.yaml:4: unknown type "Sesion"`,
		"rules: nowhere.rules":                                `:2: open nowhere.rules: `,
		"rules: ''":                                           `:2: the file has no statements`,
		"flows: {}\n" + session(""):                           `it has 2 workloads`,
		"events: []":                                          `rules need events`,
		"metrics: [traffic]":                                  `:2: a scenario of rules has no metrics`,
		"events:\n- {type: Troubled, rate: 1}":                `:3: unknown type of input event "troubled"; choose from session,`,
		"events:\n- {type: Session}":                          `:3: rate is 0; set it`,
		"events:\n- {type: Session, rate: 3000}":              `:3: all sites together have over 100000 events a second`,
		session("sites: z9"):                                  `:3: "z9" names no sites`,
		session("feilds: {}"):                                 `:3: unknown field "feilds"; did you mean "fields"?`,
		session("fields: 3"):                                  `:3: this must be a mapping, like`,
		session("fields: {clent: x}"):                         `:3: unknown field of Session "clent"; did you mean "client"?`,
		session("fields: {timed_out: 200%}"):                  `:3: "200%" is no way to make timed_out, which is of the kind bool; write it like true, false or 1%`,
		session("fields: {server_port: 9..1}"):                `:3: "9..1" is no way to make server_port`,
		session("fields: {rtt_ms: [1, inf]}"):                 `:3: "inf" is no way to make rtt_ms`,
	} {
		_, err := scenario.Parse("test.yaml", strings.NewReader("base: selective\n"+text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestEventsAreAsTheFileSays(t *testing.T) {
	s := parse(t, `
base: backbone
rules: DERIVE D(s.client) PATTERN Session s WHERE s.close_state = "Reset";
events:
  - type: SESSION
    sites: z2
    rate: 1000
    fields: {Client: 10.1.0.0/20, close_state: [Reset, fin], server_port: [80, 8000..8001], rtt_ms: 0.5..2, timed_out: 25%}`)
	sites, session := s.Roster().Sites(), s.Program().Type("Session")
	events := workload.NewEvents(s.Arrivals(), sites, 1, 1)
	events.Extend(1)
	counts, all := map[string]int{}, 0
	for i, site := range sites {
		for _, ev := range events.At(i, 1) {
			of := func(name string) event.Value { return ev.Fields[session.Field(name)] }
			if rtt := of("rtt_ms").Float(); site.Zone() != "z2" || ev.Place() != string(site) || rtt < 0.5 || rtt > 2 ||
				!netip.MustParsePrefix("10.1.0.0/20").Contains(netip.MustParseAddr(of("client").Text())) {
				t.Fatalf("%s has %v", site, ev)
			}
			for _, name := range []string{"close_state", "server_port", "timed_out", "server"} {
				counts[of(name).String()]++
			}
			all++
		}
	}
	for value, percent := range map[string]int{`"Reset"`: 50, `"fin"`: 50, "80": 50, "8000": 25, "8001": 25, "true": 25, "NULL": 100} {
		if want := 6000 * percent / 100; counts[value] < want*9/10 || counts[value] > want*11/10 {
			t.Errorf("%d of %d events have %s", counts[value], all, value)
		}
	}
	if !strings.Contains(s.Rules, `"Reset"`) {
		t.Errorf("the rules are %s", s.Rules)
	}
}
