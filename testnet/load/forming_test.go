package load

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// BenchmarkForming starts all nodes at once, with one seed, and waits for an answer that covers them all.
func BenchmarkForming(b *testing.B) {
	folder := b.TempDir()
	program, capture := build(b, folder), filepath.Join(folder, "quiet.pcap")
	var quiet packettest.Capture
	for second := range 600 {
		quiet.UDP(time.Duration(second)*time.Second, 100)
	}
	check(b, os.WriteFile(capture, quiet.Pcap(), 0o600))
	for _, c := range []struct {
		nodes   int
		invited bool
	}{{100, false}, {50, true}, {100, true}} {
		b.Run(fmt.Sprintf("nodes=%d/invited=%t", c.nodes, c.invited), func(b *testing.B) {
			for range b.N {
				form(b, program, capture, c.nodes, c.invited)
			}
		})
	}
}

func form(b *testing.B, program, capture string, nodes int, invited bool) {
	b.StopTimer()
	ring, hour := secret.Ring{secret.New()}, time.Now().Add(time.Hour)
	address := func(node, port int) string { return fmt.Sprintf("127.0.9.%d:%d", node+1, port) }
	var processes []*exec.Cmd
	for i := range nodes {
		site, data := fmt.Sprintf("zone%d/site%d", i/10, i%10), b.TempDir()
		process := exec.CommandContext(b.Context(), program, "node", "--site", site, "--data", data, "--read", capture,
			"--listen", address(i, 7400), "--gossip", address(i, 7401), "--join", address(0, 7401), "--http", "")
		if invited {
			invitation, err := ring.Invite(dht.Site(site), hour, 0)
			check(b, err)
			check(b, os.WriteFile(filepath.Join(data, "invitation"), []byte(invitation.Reveal()), 0o600))
			process.Args = append(process.Args, "--invitation-file", filepath.Join(data, "invitation"))
		}
		processes = append(processes, process)
	}
	var options []api.Option
	if invited {
		token, err := ring.NewToken(hour, "critical")
		check(b, err)
		options = append(options, api.WithToken(token))
	}

	b.StartTimer()
	for _, process := range processes {
		check(b, process.Start())
		defer func() {
			_ = process.Process.Kill()
			_ = process.Wait() // killed, as intended
		}()
	}
	defer b.StopTimer()
	for began, covered := time.Now(), 0; covered < nodes; time.Sleep(250 * time.Millisecond) {
		if time.Since(began) > 5*time.Minute {
			b.Fatalf("only %d sites are covered", covered)
		}
		client, err := api.Dial(address(nodes-1, 7400), options...)
		check(b, err)
		answer, _ := client.Query(b.Context(), traffic) // it fails until that node has joined
		covered = int(answer.GetCoverage().GetSites())
		client.Close()
	}
}
