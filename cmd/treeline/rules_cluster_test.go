//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestRulesInAClusterFromTheManual(t *testing.T) {
	t.Parallel()
	c := &securedCluster{t: t, folder: t.TempDir()}
	c.save("ours", c.run("keygen"))
	c.token("token", "")
	a, b := c.node("east/a", "--secret-file @ours"), c.node("west/b", "--secret-file @ours")
	atA, atB, reader := " --secret-file @ours --node "+a.listen, " --secret-file @ours --node "+b.listen, " --token-file @token --node "+a.listen
	want := func(command, pattern string) {
		t.Helper()
		if output := c.run(command); !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s printed\n%s\nwant %s", command, output, pattern)
		}
	}
	manual, err := os.ReadFile("../../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	c.save("Logins.rules", regexp.MustCompile("(?s)```rules\n(EVENT Login.*?)```").FindStringSubmatch(string(manual))[1])
	c.start("rules apply @Logins.rules" + reader).fails("may not make changes")
	want("rules apply @Logins.rules"+atA, `^logins created\n$`)
	b.await(`msg=running rules=logins`)
	c.save("shown.rules", c.run("rules show logins"+reader))
	want("rules apply @shown.rules --name logins"+atB, `^logins unchanged\n$`)
	c.start("rules apply @shown.rules --placement nearby" + atA).fails("choose from distributed, central")
	c.start("rules watch --type Roming" + reader).fails(`did you mean "Roaming"`)
	c.start("rules delete default" + atA).fails("built in")

	text, lines := c.start("rules watch logins"+reader), c.start("rules watch --json --recent --type roaming"+reader)
	text.await(`^gap: logins may miss matches from \S+ on: `)
	c.recordInWholeTicks(c.dial(a, c.ourSecret()), &treelinev1.WatchEventsRequest{Rules: "logins"}, 2, func() {
		want(`rules record {"type":"Login","user":"<b>\u001b","ok":false}`+atA, `^recorded 1 event at east/a\n$`)
		piped := newRunningCommand(t, "treeline", c.words("rules record"+atB)...)
		piped.Stdin = strings.NewReader("\ufeff" + `{"type":"login","usr":"x"}` + "\r\n\r\n" + `{"type":"login","user":"<b>\u001b","ok":false}` + "\nnonsense\n")
		output, err := piped.Output()
		if said := piped.stderr.String(); err == nil || string(output) != "recorded 1 event at west/b\n" || !strings.Contains(said, `input:1: for the rules logins`) || !strings.Contains(said, "input:4: ") {
			t.Errorf("got %q, %v, %s", output, err, said)
		}
	})
	text.await(`^\S+Z Roaming user="<b>\\x1b" first="east/a" second="west/b" zone="/"$`)
	lines.await(`^\{"type":"Roaming","time":[\d.]+,"user":"\\u003cb\\u003e\\u001b","first":"east/a","second":"west/b","zone":"/"\}$`)
	want("rules list"+reader, `\ndefault +distributed +calm .*SiteCongested.*\nlogins +distributed +\d.* Roaming\n`)
	want("rules delete logins"+atB, `^logins deleted\n$`)
	text.fails("the rules logins have been deleted")
	lines.interrupt()
}
