//go:build unix

package main

import (
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

const doors = `EVENT Door(door text, open bool, weight int);
DERIVE Opened(d.door, d.weight) PATTERN Door d WHERE d.open;
DERIVE Closed(d.door) PATTERN Door d WHERE NOT d.open;
DERIVE Draught(b.door) PATTERN SEQ(Opened a, Opened b) WHERE a.door = "north" AND b.door = "south" WITHIN 3s ACROSS ZONE "jp";
-- It keeps the file warming throughout, but not the metrics of other types.
DERIVE Worn(d.door) PATTERN Door d GROUP BY d.door WITHIN 1h HAVING count(d) = 1000;`

// rulesHostedBy names a file whose events meet at a site, so that its death loses some ticks.
func rulesHostedBy(host string, sites ...dht.Site) string {
	roster, _ := dht.NewRoster(sites...)
	view := dht.View{Shape: dht.NewShape(roster)}
	for n := 0; ; n++ {
		name := fmt.Sprint("doors", n)
		if site, _ := view.Host(aggregate.Tree{Rules: name}.Label(), "jp"); string(site) == host {
			return name
		}
	}
}

func TestEventsRaiseAlertsAndFeedMetricsThroughTheSendersDeath(t *testing.T) {
	t.Parallel()
	c, in, nodes := &securedCluster{t: t, folder: t.TempDir()}, newInbox(t), map[string]*securedNode{}
	for _, site := range []string{"jp/a", "jp/b", "jp/c"} {
		nodes[site] = c.node(site, "")
	}
	at := func(site string) string { return " --node " + nodes[site].listen }
	c.awaitOutput("query traffic --json"+at("jp/c"), `"expected":3`)
	sender := c.awaitOutput("alert list --json"+at("jp/c"), `"sender":"(.*)"`)
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), func(site string) bool { return site == sender })
	here, there, file := others[0], others[1], rulesHostedBy(sender, "jp/a", "jp/b", "jp/c")
	move := func(site, door string, open bool) {
		c.run(fmt.Sprintf(`rules record {"type":"Door","door":%q,"open":%t,"weight":7}`, door, open) + at(site))
	}
	c.save(file+".rules", doors)
	c.run("rules apply @" + file + ".rules" + at(here))
	c.save("metrics.yaml", `
- {name: opened, event: Opened, key: door, window: 10m, every: 1s}
- {name: lately, event: Opened, key: door, window: 2s, every: 1s}`)
	c.run("metric apply @metrics.yaml" + at(here))
	c.awaitOutput("query lately --json"+at(there), `"sites":3,"expected":3,"warming":0`)
	c.save("alerts.yaml", fmt.Sprintf(`
- {name: open, on: event, event: opened, by: [door], resolved_by: closed, webhook: &hook %q}
- {name: draught, on: event, event: Draught, webhook: *hook}`, in.URL))
	c.run("alert apply @alerts.yaml" + at(here))
	c.awaitOutput("alert apply @alerts.yaml"+at(here), `^open unchanged\ndraught unchanged\n$`)

	move(here, "west", true)
	west := in.expect("open firing")["open firing"]
	if want := "Opened at " + here + " door=west weight=7"; west.Summary != want || west.Labels["site"] != here || west.Labels["door"] != "west" || west.Fields["weight"] != "7" {
		t.Errorf("got %+v, want %s", west, want)
	}
	move(there, "west", true)
	if other := in.expect("open firing")["open firing"]; other.ID == west.ID {
		t.Errorf("two sites share the identity of %+v", other)
	}
	c.awaitOutput("query opened --json"+at(there), `"key":"west","lo":2,"hi":2`)
	move(there, "west", false)
	in.expect("open resolved")
	for _, site := range others {
		c.awaitOutput("alert list"+at(site), `\nopen +/ +Opened of the rules doors\d+, by door, until Closed +webhook +1 +0\n`)
	}

	// These arise while the events' host and the sender are frozen, which unlike a kill
	// closes no connection, and so loses ticks. The older events are not told again.
	if err := nodes[sender].Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	frozen := time.Now()
	move(there, "north", true)
	move(here, "west", false)
	after := in.expect("open firing", "open resolved")
	for what, n := range after {
		t.Logf("%s, %v after the sender froze", what, n.arrived.Sub(frozen).Round(time.Millisecond))
	}
	if after["open resolved"].ID != west.ID || after["open firing"].Labels["door"] != "north" {
		t.Errorf("got %+v", after)
	}

	// Quiet at a live site resolves, though another site is dead.
	c.save("slam.rules", "EVENT Slam(); DERIVE Slammed() PATTERN Slam s;")
	c.run("rules apply @slam.rules" + at(here))
	c.save("slam.yaml", fmt.Sprintf("{name: slam, on: event, event: Slammed, resolve_after: 2s, webhook: %q}", in.URL))
	c.run("alert apply @slam.yaml" + at(here))
	c.awaitOutput(`rules record {"type":"Slam"}`+at(there), "recorded 1 ") // once the rules are there
	in.expect("slam firing")
	in.expect("slam resolved")

	c.recordInWholeTicks(c.dial(nodes[here]), &treelinev1.WatchEventsRequest{Rules: file, Zone: "jp"}, 2, func() {
		move(there, "north", true)
		move(here, "south", true)
	})
	if n := in.expect("open firing", "draught firing")["draught firing"]; n.Labels["zone"] != "jp" || n.Labels["site"] != "" {
		t.Errorf("got %+v", n)
	}

	// The first sender comes back, and neither tells again nor keeps what has been resolved.
	if err := nodes[sender].Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	c.awaitOutput("alert list --json"+at(here), `"sender":"`+sender)
	move(there, "north", false)
	in.expect("open resolved")
	c.awaitOutput("alert list"+at(sender), `\nopen .* webhook +1 +0\n`)
}
