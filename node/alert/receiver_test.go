package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// applyTo applies one alert with webhooks at these paths.
func applyTo(l *lab, paths ...string) {
	urls := "http://127.0.0.1:1" + strings.Join(paths, ", http://127.0.0.1:1")
	l.apply("{name: lost, on: coverage, for: 0s, webhook: [" + urls + "]}")
}

func expectAt(l *lab, period time.Duration, want ...string) {
	l.Helper()
	var got []string
	for _, p := range l.hear(period) {
		got = append(got, p.path+" "+p.Status)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		l.Fatalf("heard %q, want %q", got, want)
	}
}

func TestADeadReceiverHoldsUpNoOther(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		l.with(func() { l.hanging = "/a" })
		applyTo(l, "/a", "/b")
		l.lack(true)
		expectAt(l, 3*time.Second, "/b firing")
		l.lack(false)
		expectAt(l, 2*time.Second, "/b resolved")

		l.nodes[0].stop()
		expectAt(l, time.Minute)
		list := l.nodes[1].List()
		a := list.GetAlerts()[0]
		if a.GetUnsent() != 2 || !strings.HasPrefix(a.GetProblem(), "its receiver 1 of 2 takes no notices") ||
			strings.Contains(fmt.Sprint(a.GetRule().GetUrl(), a.GetRule().GetMoreReceivers()[0].GetUrl()), "127") {
			l.Errorf("the list is %v", list)
		}
		l.with(func() { l.hanging = "" })
		expectAt(l, time.Minute, "/a firing", "/a resolved")
	})
}

func TestOnlyANewReceiverIsToldWhatIsFiring(t *testing.T) {
	inLab(t, 2, func(l *lab) {
		applyTo(l, "/a", "/b")
		l.lack(true)
		expectAt(l, 3*time.Second, "/a firing", "/b firing")
		applyTo(l, "/b")
		expectAt(l, 3*time.Second)
		applyTo(l, "/c", "/b")
		expectAt(l, 3*time.Second, "/c firing")
		_, _, err := l.nodes[1].Delete(secret.Credential{}, "lost")
		must(l.T, err)
		expectAt(l, 3*time.Second, "/b resolved", "/c resolved")
		if left := l.nodes[1].config.Ledger.List(ledger.Firing); len(left) > 0 {
			l.Errorf("the ledger still has %v", left)
		}
	})
}
