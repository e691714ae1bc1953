//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

type heardNotice struct {
	ID, Status, Sender, Summary string
	Labels, Fields              map[string]string
	Time, arrived               time.Time
}

// An inbox is a webhook.
type inbox struct {
	*httptest.Server
	t       *testing.T
	notices chan heardNotice
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{t: t, notices: make(chan heardNotice, 64)}
	in.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Alerts []heardNotice }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		for _, n := range body.Alerts {
			n.arrived = time.Now()
			in.notices <- n
		}
	}))
	t.Cleanup(in.Close)
	return in
}

// expect takes the next notices, which must be just these, in any order.
func (in *inbox) expect(wanted ...string) map[string]heardNotice {
	in.t.Helper()
	heard := map[string]heardNotice{}
	for range wanted {
		select {
		case n := <-in.notices:
			what := n.Labels["alertname"] + " " + n.Status
			if _, twice := heard[what]; twice || !slices.Contains(wanted, what) {
				in.t.Fatalf("got %v after %v, want %v", n, heard, wanted)
			}
			heard[what] = n
			in.t.Logf("%s, %v after its tick", what, n.arrived.Sub(n.Time).Round(time.Millisecond))
		case <-time.After(time.Minute):
			in.t.Fatalf("got only %v, want %v", heard, wanted)
		}
	}
	return heard
}

// awaitOutput runs a command until what it prints matches, and returns the last group.
func (c *securedCluster) awaitOutput(command, pattern string) string {
	c.t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		output, _ := c.start(command).finish()
		c.said.WriteString(output)
		if found := regexp.MustCompile(pattern).FindStringSubmatch(output); found != nil {
			return found[len(found)-1]
		} else if time.Since(start) > time.Minute {
			c.t.Fatalf("%s printed\n%s\nwant %s", command, output, pattern)
		}
	}
}

func TestAFrozenSenderIsReplacedAndReturns(t *testing.T) {
	t.Parallel()
	c, in, nodes := &securedCluster{t: t, folder: t.TempDir()}, newInbox(t), map[string]*securedNode{}
	for _, site := range []string{"a", "b", "c"} {
		nodes[site] = c.node(site, "")
	}
	c.awaitOutput("query traffic --json --node "+nodes["c"].listen, `"expected":3`)
	sender := c.awaitOutput("alert list --json --node "+nodes["c"].listen, `"sender":"(.*)"`)
	other := slices.DeleteFunc([]string{"a", "b"}, func(site string) bool { return site == sender })[0]
	at := " --node " + nodes[other].listen
	c.save("load.yaml", "{name: load, input: record, value: load, window: 10m, every: 1s}")
	c.run("metric apply @load.yaml" + at)
	c.awaitOutput("query load --json"+at, `"sites":3,"expected":3`)
	c.save("alerts.yaml", fmt.Sprintf(`
- {name: begun, on: threshold, zone: %s, metric: load, value: load, over: 10, when: certainly, for: 1s, webhook: &hook %q}
- {name: busy, on: threshold, zone: %[1]s, metric: load, value: load, over: 100, when: certainly, webhook: *hook}`, other, in.URL))
	c.run("alert apply @alerts.yaml" + at)
	c.run("record load 20" + at)
	begun := in.expect("begun firing")["begun firing"]
	for _, n := range nodes {
		c.awaitOutput("alert list --node "+n.listen, `\nbegun .* load of load certainly over 10 for 1 s +webhook +1 +0\n`)
	}

	if err := nodes[sender].Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	frozen := time.Now()
	c.run("record load 200" + at)
	busy := in.expect("busy firing")["busy firing"]
	t.Logf("busy firing from %s, %v after %s froze", busy.Sender, busy.arrived.Sub(frozen).Round(time.Millisecond), sender)
	if err := nodes[sender].Process.Signal(syscall.SIGCONT); err != nil || busy.Sender == sender {
		t.Fatal(err, busy)
	}
	c.awaitOutput("alert list --json"+at, `"sender":"`+sender+`"`)
	c.run("alert delete begun" + at)
	for last := (heardNotice{}); last.ID != begun.ID || last.Status != "resolved"; { // the thawed sender may repeat what fires
		select {
		case last = <-in.notices:
		case <-time.After(time.Minute):
			t.Fatal("the alert was not resolved")
		}
	}
}

func TestAlertsOutliveTheirSender(t *testing.T) {
	t.Parallel()
	c, in, nodes := &securedCluster{t: t, folder: t.TempDir()}, newInbox(t), map[string]*securedNode{}
	c.save("ours", c.run("keygen"))
	c.token("token", "")
	for _, site := range []string{"jp/a", "jp/b", "jp/c"} {
		nodes[site] = c.node(site, "--secret-file @ours")
	}
	admin := func(site string) string { return " --secret-file @ours --node " + nodes[site].listen }
	reader := func(site string) string { return " --token-file @token --node " + nodes[site].listen }
	c.save("load.yaml", "{name: load, input: record, value: load, window: 2s, every: 1s}")
	c.run("metric apply @load.yaml" + admin("jp/c"))
	c.awaitOutput("query load --json"+reader("jp/c"), `"sites":3,"expected":3,"warming":0`)
	sender := c.awaitOutput("alert list --json"+reader("jp/c"), `"sender":"(.*)"`)
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), func(site string) bool { return site == sender })
	idle := others[0]

	const alerts = `
- {name: site, on: threshold, zone: %s, metric: load, value: load, %s, when: certainly, webhook: &hook "%s/s3cret"}
- {name: zone, on: threshold, zone: jp, metric: load, value: load, %[2]s, when: possibly, webhook: *hook}
- {name: lost, on: coverage, metric: load, webhook: *hook}`
	c.save("alerts.yaml", fmt.Sprintf(alerts, idle, "under: 1", in.URL))
	c.start("alert apply @alerts.yaml" + reader(idle)).fails("may not make changes")
	c.awaitOutput("alert apply @alerts.yaml"+admin(idle), `^site created\nzone created\nlost created\n$`)
	fired := in.expect("site firing", "zone firing")
	for _, site := range others {
		c.awaitOutput("alert list"+reader(site), `\nsite +jp/. +load of load certainly under 1 +webhook +1 +0\nzone +jp .* 1 +0\n\nFIRING `)
	}

	if err := nodes[sender].Process.Kill(); err != nil {
		t.Fatal(err)
	}
	killed := time.Now()
	// A limit is no part of an alert's identity, so these now cease to hold, whenever they are next judged.
	c.save("alerts.yaml", fmt.Sprintf(alerts, idle, "over: 10", in.URL))
	c.run("alert apply @alerts.yaml" + admin(idle))
	after := in.expect("site resolved", "lost firing")
	for what, n := range after {
		t.Logf("%s, %v after the kill", what, n.arrived.Sub(killed).Round(time.Millisecond))
	}
	if was, is := fired["site firing"], after["site resolved"]; was.ID != is.ID || was.Sender != sender || is.Sender == sender {
		t.Errorf("%v was resolved by %v", was, is)
	}
	// The zone's alert waits for the dead site, until that is off the roster.
	c.awaitOutput("alert list --json"+reader(idle), `"id":"`+fired["zone firing"].ID)
	c.awaitOutput("sites retire "+sender+admin(idle), `retired`)
	in.expect("zone resolved", "lost resolved")

	c.start("alert delete lost" + reader(idle)).fails("may not make changes")
	c.start("alert delete losts" + admin(idle)).fails(`did you mean "lost"`)
	c.awaitOutput("alert delete lost"+admin(idle), `^lost deleted\n$`)
	manual, err := os.ReadFile("../../docs/reference/alerts.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1) {
		c.save("manual.yaml", regexp.MustCompile(`https?://\S+`).ReplaceAllString(string(block[1]), in.URL))
		c.run("alert apply @manual.yaml" + admin(idle))
	}
	for _, n := range nodes {
		_ = n.Process.Kill() // the sender is dead already
		for n.lines.Scan() {
			continue // what is read goes to c.said
		}
	}
	if said := c.said.String(); strings.Contains(said, "s3cret") || !strings.Contains(said, "alert sent") {
		t.Errorf("the logs and lists have the URL, or no notice:\n%s", said)
	}
}
