package load

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/demo"
)

// A target is the node that is asked, and a token for it.
type target struct {
	address string
	token   secret.Token
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func build(b *testing.B, folder string) (program string) {
	program = filepath.Join(folder, "treeline")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", program, "../../cmd/treeline").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return program
}

func up(b *testing.B, flags ...string) *target {
	return upWith(b, demo.Calm{Sites: sites, Zones: 1, Flows: 1000, Seed: 1}, 5*time.Second, flags...)
}

// upWith starts a cluster with a secret, and gives a node once its answers are whole.
func upWith(b *testing.B, calm demo.Calm, window time.Duration, flags ...string) *target {
	folder, ring := b.TempDir(), secret.Ring{secret.New()}
	program, secretFile := build(b, folder), filepath.Join(folder, "secret")
	check(b, os.WriteFile(secretFile, []byte(ring[0].Reveal()), 0o600))
	token, err := ring.NewToken(time.Now().Add(time.Hour), "critical")
	check(b, err)
	plan, err := calm.Plan(time.Now().Truncate(time.Second))
	check(b, err)

	node := &target{token: token}
	flags = append(flags, "--secret-file", secretFile, "--window", window.String())
	for _, site := range plan {
		var gossip string
		node.address, gossip = start(b, program, site, flags)
		flags = append(flags, "--join", gossip)
	}
	ctx, cancel := context.WithTimeout(b.Context(), window+time.Minute)
	defer cancel()
	for _, request := range []*treelinev1.QueryRequest{traffic, topTen} {
		for answer, err := range node.dial(b).Watch(ctx, request) {
			check(b, err)
			if c := answer.GetCoverage(); int(c.GetSites()) == calm.Sites && c.GetWarming() == 0 {
				break
			}
		}
	}
	return node
}

// start runs a node until the benchmark ends, and gives its addresses once it serves.
func start(b *testing.B, program string, site testnet.Site, flags []string) (listen, gossip string) {
	const anyPort = "127.0.0.1:0"
	process := exec.CommandContext(b.Context(), program, append([]string{
		"node", "--site", string(site.Name), "--data", b.TempDir(), "--read", "-", "--json",
		"--listen", anyPort, "--gossip", anyPort, "--http", "",
	}, flags...)...)
	capture, errIn := process.StdinPipe()
	log, errOut := process.StderrPipe()
	check(b, errors.Join(errIn, errOut, process.Start()))
	var pipes sync.WaitGroup
	b.Cleanup(func() {
		pipes.Wait()
		_ = process.Wait() // killed, as intended
	})
	pipes.Go(func() { _ = site.Feed(b.Context(), capture) }) // it ends with the process

	var line struct{ Listen, Gossip string }
	for lines := json.NewDecoder(log); line.Listen == ""; {
		check(b, lines.Decode(&line))
	}
	pipes.Go(func() { _, _ = io.Copy(io.Discard, log) })
	return line.Listen, line.Gossip
}

func (t *target) dial(b *testing.B) *api.Client {
	client, err := api.Dial(t.address, api.WithToken(t.token))
	check(b, err)
	b.Cleanup(func() { client.Close() })
	return client
}
