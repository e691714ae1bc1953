//go:build unix

package main

import (
	"maps"
	"slices"
	"testing"
)

func TestHistoryUnderASecretOutlivesItsHost(t *testing.T) {
	t.Parallel()
	c, nodes := &securedCluster{t: t, folder: t.TempDir()}, map[string]*securedNode{}
	c.save("ours", c.run("keygen"))
	c.token("token", "")
	for _, site := range []string{"jp/a", "jp/b", "jp/c"} {
		nodes[site] = c.node(site, "--secret-file @ours")
	}
	reader := func(site string) string { return " --token-file @token --node " + nodes[site].listen }
	c.save("load.yaml", "{name: load, input: record, value: load, window: 60s, every: 1s}")
	admin := " --secret-file @ours --node " + nodes["jp/c"].listen
	c.run("metric apply @load.yaml" + admin)
	c.awaitOutput("query load --json"+reader("jp/c"), `"sites":3,"expected":3`)
	c.run("record load 100" + admin)
	c.awaitOutput("query load"+reader("jp/c"), `load +[1-9]`)
	// The second keeper gets one answer in ten seconds, once those are over.
	then := c.awaitOutput("query load --json"+reader("jp/c"), `"time":"([^"]*0Z)".*"sites":3,`)
	host := c.awaitOutput("query load --json --at "+then+reader("jp/c"), `"host":"([^"]*)"`)
	given := c.awaitOutput("query load --at "+then+reader(host), `(?s).*over the 60 s to `+then+`.*load +[1-9].*`)
	c.awaitOutput("query load --points 1000 --since "+then+reader(host), `(.*\n){15}`) // by when the copy has gone

	if err := nodes[host].Process.Kill(); err != nil {
		t.Fatal(err)
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), func(site string) bool { return site == host })
	for _, site := range others {
		if kept := c.run("query load --at " + then + reader(site)); kept != given {
			t.Errorf("%s finds\n%s\nwant\n%s", site, kept, given)
		}
	}
	c.start("query load --at " + then + " --node " + nodes[others[0]].listen).fails("token")

	c.nodes = []*securedNode{nodes[others[0]]}
	nodes[host] = c.node(host, "--secret-file @ours")
	c.awaitOutput("query load --zone "+host+" --at "+then+reader(others[1]), `to `+then+`\n1 of 1 site`)
}
