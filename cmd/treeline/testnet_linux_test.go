package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFaultCommands(t *testing.T) {
	// Whatever file the testnet might make, it would make in one of these.
	folder := t.TempDir()
	for _, variable := range []string{"HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, folder)
	}
	t.Chdir(folder)
	n := startSmallTestnet(t)
	_, port, _ := net.SplitHostPort(n.Nodes[0].Listen)
	order := func(command string) *runningCommand {
		return startCommand(t, "treeline", strings.Fields("testnet "+command+" --port "+port)...)
	}
	watch := n.ask("watch traffic")
	const partial, whole = "2 of 3 sites PARTIAL", "3 of 3 sites"
	for _, step := range []struct{ command, prints, answers string }{
		{"kill ZONE2/", `\nzone2/site3 .* - +killed +none\n$`, partial},
		{"nodes --json", `"site":"zone2/site3",[^}]*"pid":null,"state":"killed","delay_s":0,"skew_s":0,"cut_from":\[\],"undialable":false\}\],"port":` + port, ""},
		{"restart zone2/site3", `\nzone2/site3 +` + n.Nodes[2].Listen + ` .*\d +running`, whole},
		{"partition zone2 --cut out", `none\nzone2/site3 .* cannot send to zone1/site1, zone1/site2\n$`, partial},
		{"delay zone1/site2 --by 20ms", `\nzone1/site2 .* delay 20ms\n`, ""},
		{"skew zone2 --by -3s", `site2; clock 3s slow\n$`, ""},
		{"partition zone2 --cut dial", `; cannot be dialled; `, ""},
		{"heal", `^SITE.*\n(.* running +none\n){3}$`, whole},
		{"freeze zone2", ` frozen +none\n$`, partial},
		{"thaw /", `(.* running +none\n){3}$`, whole},
	} {
		c := order(step.command)
		if out, err := c.finish(); err != nil || !regexp.MustCompile(step.prints).MatchString(out) {
			t.Fatalf("%s: %v, want %q in\n%s%s", step.command, err, step.prints, out, &c.stderr)
		}
		if step.answers != "" {
			watch.await(step.answers)
		}
	}
	for command, pattern := range map[string]string{
		"kill":                       "name a site or a zone, like zone1/site1",
		"freeze zone9":               `no site or zone "zone9"`,
		"delay zone1":                "say how much",
		"delay zone1 --by 2h":        "bad delay 2h0m0s",
		"partition zone1 --cut half": `unknown cut "half"`,
		"partition /":                "needs two sides",
		"heal zone1":                 "unexpected argument",
	} {
		order(command).fails(pattern)
	}

	// Even the worst end leaves nothing: no frozen node, no restarted one, no file.
	old := n.Nodes[0].Listen
	order("restart zone1/site1 --new-address --json").awaitJSON(n)
	if order("freeze zone2 --json").awaitJSON(n); n.Nodes[0].Listen == old {
		t.Errorf("the node is still at %s", old)
	}
	signalProcess(t, n.Process.Pid, syscall.SIGKILL)
	for _, node := range n.Nodes {
		awaitEnd(t, node.PID)
	}
	_, _ = n.finish() // it was killed
	order("nodes").fails("you run no testnet at port " + port)
	if files, err := os.ReadDir(folder); len(files) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", files, err)
	}
}

// awaitEnd waits for a process that is not a child, and that nobody may have reaped.
func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); err != nil || bytes.Contains(status, []byte("zombie")) {
			return
		}
	}
	t.Errorf("process %d is left behind", pid)
}
