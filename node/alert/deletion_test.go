package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

func TestAnAlertThatIsGoneFiresNoMore(t *testing.T) {
	for _, how := range []string{"deleted", "replaced", "redirected"} {
		for _, next := range []string{"the same run", "a restart", "a failover"} {
			t.Run(how+" before "+next, func(t *testing.T) {
				inLab(t, 2, func(l *lab) { checkGone(l, how, next) })
			})
		}
	}
}

func checkGone(l *lab, how, next string) {
	apply := func(team, path string) {
		const rule = "{name: Lost, on: coverage, for: 0s, labels: {Team: %s}, webhook: http://127.0.0.1:1%s}"
		l.apply(fmt.Sprintf(rule, team, path))
	}
	sender, other := l.nodes[0], l.nodes[1]
	listed := func(text string) bool { return strings.Contains(fmt.Sprint(other.List()), text) }
	l.with(func() { l.lacking, l.refusing = true, true })
	apply("A", "/old")
	l.hear(10 * time.Second)
	if !listed("it answers 503") {
		l.Fatal(other.List())
	}
	if next != "the same run" {
		sender.stop()
	}

	var want []string
	switch how {
	case "deleted":
		_, _, err := other.Delete(secret.Credential{}, "lost")
		must(l.T, err)
		want = []string{"/old resolved LostA"}
	case "replaced":
		apply("B", "/new")
		want = []string{"/new firing LostB", "/old resolved LostA"}
	case "redirected":
		apply("A", "/new")
		want = []string{"/new firing LostA"}
	}
	sender.config.Ledger.Merge(sender.config.Ledger.Cluster(), other.config.Ledger.All())
	if next == "a restart" {
		sender.start()
	}
	heard := l.hear(time.Minute)
	if len(other.List().GetAlerts()) != 1 || listed("it is deleted, and its receiver") != (how == "deleted") {
		l.Errorf("the list is %v", other.List())
	}
	l.with(func() { l.refusing = false })
	var got []string
	for _, p := range append(heard, l.hear(time.Minute)...) {
		got = append(got, fmt.Sprint(p.path, " ", p.Status, " ", p.Labels["alertname"], p.Labels["Team"]))
	}
	slices.Sort(got)
	if !slices.Equal(slices.Compact(got), want) || listed("503") {
		l.Errorf("the receiver has heard %q, want %q; the list is %v", got, want, other.List())
	}
}

func TestNamesKeepTheirLetterCase(t *testing.T) {
	s := newService(t)
	for _, name := range []string{"sitelost", "SiteLost"} {
		_, err := s.Apply(secret.Credential{}, mustRead(t, "name: "+name+"\non: coverage\nlabels: {Team: NOC, team: b}\n"+hook))
		must(t, err)
	}
	rules := s.snapshot().rules
	for _, r := range rules {
		labels := r.rule.labels("")
		if len(rules) != 1 || labels["alertname"] != "SiteLost" || labels["Team"] != "NOC" || labels["team"] != "b" {
			t.Errorf("one of %d alerts has the labels %v", len(rules), labels)
		}
	}
	if name, _, err := s.Delete(secret.Credential{}, "SITELOST"); err != nil || name != "sitelost" {
		t.Errorf("deleted %q, %v", name, err)
	}
}
