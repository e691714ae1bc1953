package alert

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"

	"github.com/treeline-net/treeline/dht"
)

func TestADeputyPostsForASenderThatCannotReachTheReceiver(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	r, err := compile(mustRead(t, "name: x\non: coverage\nwebhook: "+closed.URL)[0])
	if err != nil {
		t.Fatal(err)
	}
	var reaches dht.Site
	var asked []dht.Site
	s := &Sender{Site: "a", Log: slog.New(slog.DiscardHandler), Line: func(context.Context) Line { return Line{"a", "b", "c", "d"} }}
	s.PostVia = func(_ context.Context, site dht.Site, _ uint64, _ []byte) error {
		if asked = append(asked, site); site != reaches {
			return syscall.EHOSTUNREACH
		}
		return nil
	}
	way := route{via: s.Site}
	for i, step := range []struct {
		reaches   dht.Site
		asked     []dht.Site
		delivered bool
	}{{"c", Line{"b"}, false}, {"c", Line{"c"}, true}, {"c", Line{"c"}, true}, {"d", Line{"c", "d"}, true}} {
		reaches, asked = step.reaches, nil
		if way, err = s.deliver(t.Context(), r, nil, way); (err == nil) != step.delivered || !slices.Equal(asked, step.asked) {
			t.Errorf("post %d asked %v, and ended in %v", i, asked, err)
		}
	}
}

func TestADeputyPostsOnlyToAReceiverInItsLedger(t *testing.T) {
	bodies := make(chan []byte, 2)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer receiver.Close()
	l, cluster := testCluster(t)
	written := mustRead(t, "name: x\non: coverage\nwebhook: "+receiver.URL)
	id := (&rule{written: written[0]}).receiverID()
	if PostFor(t.Context(), l, id, []byte("early")) == nil {
		t.Error("it posted before it had the rule")
	}
	if _, err := Apply(l, cluster, written); err != nil {
		t.Fatal(err)
	}
	if err := PostFor(t.Context(), l, id, []byte("{}")); err != nil || string(<-bodies) != "{}" {
		t.Error(err)
	}
}
