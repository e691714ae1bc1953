//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAnotherNodePostsWhenTheSenderGetsNoResponse(t *testing.T) {
	t.Parallel()
	c, in := &securedCluster{t: t, folder: t.TempDir()}, newInbox(t)
	var posts atomic.Int32
	// The sender tries first each time, and is never answered.
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if posts.Add(1)%2 == 1 {
			panic(http.ErrAbortHandler)
		}
		in.Config.Handler.ServeHTTP(w, r)
	}))
	defer gate.Close()
	nodes := map[string]*securedNode{"a": c.node("a", ""), "b": c.node("b", "")}
	at := " --node " + nodes["b"].listen
	c.save("load.yaml", "{name: load, input: record, value: load, window: 2s, every: 1s}")
	c.run("metric apply @load.yaml" + at)
	c.awaitOutput("query load --json"+at, `"sites":2,"expected":2`)
	sender := c.awaitOutput("alert list --json"+at, `"sender":"(.*)"`)
	c.save("alerts.yaml", fmt.Sprintf(`
- {name: idle, on: threshold, metric: load, value: load, under: 1, when: certainly, for: 2s, webhook: %q}`, gate.URL))
	c.run("alert apply @alerts.yaml" + at)
	if list := c.run("alert list" + at); strings.Contains(list, "SINCE") && !strings.Contains(list, "of traffic in /") {
		t.Errorf("the table of what is firing has a heading and no row:\n%s", list)
	}
	if n := in.expect("idle firing")["idle firing"]; n.Sender != sender {
		t.Errorf("got %+v", n)
	}
	nodes[sender].await("another posts for it")
}
