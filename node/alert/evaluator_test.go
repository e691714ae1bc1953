package alert

import (
	"strings"
	"testing"
	"time"
)

func TestTheLogSaysPlainlyAndOnceWhyAnAlertIsNotJudged(t *testing.T) {
	inLab(t, 1, func(l *lab) {
		n := l.nodes[0]
		l.apply(lostAlert)
		must(l.T, n.config.Overlay.SetTrees(l.Context(), nil, nil))
		l.expect(time.Minute)
		var log string
		l.with(func() { log = n.log.String() })
		if strings.Count(log, "cannot be judged") != 1 || !strings.Contains(log, ` cause="unknown metric`) {
			l.Errorf("got %s", log)
		}
	})
}
