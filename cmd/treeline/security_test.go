//go:build unix

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// A securedCluster is node processes that share a folder of credentials.
type securedCluster struct {
	t      *testing.T
	folder string
	nodes  []*securedNode
	said   strings.Builder // the arguments and logs of every node
}

type securedNode struct {
	*runningCommand
	listen, gossip string
}

// start runs a command in which @ stands for the cluster's folder.
func (c *securedCluster) start(command string) *runningCommand {
	return startCommand(c.t, "treeline", c.words(command)...)
}

func (c *securedCluster) words(command string) []string {
	words := strings.Fields(command)
	for i := range words {
		words[i] = strings.Replace(words[i], "@", c.folder+"/", 1)
	}
	return words
}

func (c *securedCluster) run(command string) string {
	c.t.Helper()
	running := c.start(command)
	output, err := running.finish()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", command, err, &running.stderr)
	}
	return output
}

func (c *securedCluster) save(name, text string) {
	if err := os.WriteFile(filepath.Join(c.folder, name), []byte(text), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c *securedCluster) read(name string) string {
	text, err := os.ReadFile(filepath.Join(c.folder, name))
	if err != nil {
		c.t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// node starts one that joins the first. Its log is what await reads.
func (c *securedCluster) node(site, flags string) *securedNode {
	if len(c.nodes) > 0 {
		flags += " --join " + c.nodes[0].gossip
	}
	const usual = "node --verbose --window 2s --listen 127.0.0.1:0 --gossip 127.0.0.1:0 --http= "
	words := c.words(usual + "--site " + site + " --data @" + site + " --read " + quietCapture(c.t) + " " + flags)
	n := &securedNode{runningCommand: newRunningCommand(c.t, "treeline", words...)}
	n.Stderr = nil
	log, err := n.StderrPipe()
	if err = errors.Join(err, n.Start()); err != nil {
		c.t.Fatal(err)
	}
	c.said.WriteString(n.String())
	n.lines = bufio.NewScanner(io.TeeReader(drain(c.t, site, log), &c.said))
	serving := n.await(`msg=serving`)
	n.listen = regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(serving)[1]
	n.gossip = regexp.MustCompile(`gossip=(\S+)`).FindStringSubmatch(serving)[1]
	c.nodes = append(c.nodes, n)
	return n
}

// quietCapture outlasts a test, since a site with no feed is missing from the metrics of traffic.
func quietCapture(t *testing.T) string {
	var capture packettest.Capture
	capture.UDP(0, 40)
	capture.UDP(time.Hour, 40)
	path := filepath.Join(t.TempDir(), "quiet.pcap")
	if err := os.WriteFile(path, capture.Pcap(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// token saves a new token under a name, and returns its ID.
func (c *securedCluster) token(name, flags string) string {
	c.save(name, c.run("token create --secret-file @ours "+flags))
	return strings.Fields(c.run("token show @" + name))[1]
}

func (c *securedCluster) watch(n *securedNode, flags string) *runningCommand {
	return c.start("watch traffic --json --node " + n.listen + " " + flags)
}

func (c *securedCluster) dial(n *securedNode, options ...api.Option) *api.Client {
	client, err := api.Dial(n.listen, options...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { client.Close() })
	return client
}

func (c *securedCluster) ourSecret() api.Option {
	return api.WithSecretFile(filepath.Join(c.folder, "ours"))
}

// saveCertificate borrows the one that the standard library has for 127.0.0.1.
func (c *securedCluster) saveCertificate() {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		c.t.Fatal(err)
	}
	c.save("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	c.save("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

const wholeOfThree = `"coverage":\{"sites":3,"expected":3,`

func TestSecuredCluster(t *testing.T) {
	c := &securedCluster{t: t, folder: t.TempDir()}
	c.run("keygen --out @ours")
	c.save("old", c.read("ours"))
	c.save("theirs", c.run("keygen"))
	c.saveCertificate()
	a := c.node("east/a", "--secret-file @ours --tls-cert @cert --tls-key @key")
	b, far := c.node("east/b", "--secret-file @ours"), c.node("west/far", "--secret-file @ours")
	// A node serves once it has tried to join, so both of these have been turned away.
	other, plain := c.node("east/other", "--secret-file @theirs"), c.node("east/plain", "")
	for _, alone := range []string{other.listen + " --secret-file @theirs", plain.listen} {
		if sites := c.run("sites --node " + alone); !strings.Contains(sites, " of 1 site live") {
			t.Errorf("a stranger knows of others:\n%s", sites)
		}
	}
	c.watch(a, "").fails("this cluster has a secret; give --secret-file or --token-file")
	c.watch(a, "--secret-file @theirs").fails("it is of another cluster")
	c.watch(plain, "--secret-file @ours").fails("has no secret; leave out --secret-file")

	revoked := c.token("revoked", "")
	c.token("kept", "")
	byRevoked, byKept := c.watch(far, "--token-file @revoked"), c.watch(far, "--token-file @kept")
	byRevoked.await(wholeOfThree)
	c.token("short", "--expires 3s")
	byShort := c.watch(b, "--token-file @short")
	c.start("token revoke " + revoked + " --token-file @kept --node " + a.listen).fails("may not make changes")
	c.run("token revoke " + revoked + " --secret-file @ours --node " + a.listen)
	byRevoked.fails("token " + revoked + " is revoked")
	byShort.fails("expired at")
	c.run("status --site east/b --token-file @kept --node " + far.listen)
	t.Run("grpcurl", func(t *testing.T) { askWithGrpcurl(t, c, a) })

	rotateUnderAWatch(c, b)
	byKept.fails("a secret since dropped")
	c.watch(a, "--secret-file @old").fails("has dropped the secret")

	for _, n := range c.nodes {
		n.interrupt()
	}
	for _, name := range []string{"ours", "old", "theirs", "kept", "revoked", "short", "key"} {
		if text := c.read(name); strings.Contains(c.said.String(), text[len(text)/2:][:16]) {
			t.Errorf("a node's log or arguments hold a part of %s", name)
		}
	}
}

// cutStream matches the log of a stream whose connection was closed or whose credential was refused, which is how a
// rotation would cost a tick. A busy machine costs ticks too, but its streams end in other ways, as by silence.
var cutStream = regexp.MustCompile(`msg="dropped a stream".*code = (Unavailable|Unauthenticated)`)

// rotateUnderAWatch replaces the secret of the first three nodes, which must keep their streams and go on answering.
func rotateUnderAWatch(c *securedCluster, at *securedNode) {
	watch := c.watch(at, "--secret-file @ours")
	awaitWholeAnswer := func() {
		var answer struct {
			Time     time.Time
			Coverage struct{ Sites, Expected int }
		}
		for now := time.Now(); !answer.Time.After(now) || answer.Coverage.Sites != 3; {
			watch.awaitJSON(&answer)
			if answer.Coverage.Expected != 3 {
				c.t.Errorf("the roster has changed: %+v", answer)
			}
		}
	}
	readLogsUntil := func(pattern string) {
		last := regexp.MustCompile(pattern)
		for _, n := range c.nodes[:3] {
			for line := ""; !last.MatchString(line); {
				line = n.await("")
				if cutStream.MatchString(line) {
					c.t.Errorf("the node at %s has logged %s", n.listen, line)
				}
			}
		}
	}
	awaitWholeAnswer()
	for _, stage := range []string{"--add", "--promote", "--drop"} {
		c.run("keygen " + stage + " @ours")
		readLogsUntil(`msg="read the secrets"`)
		awaitWholeAnswer()
	}
	watch.interrupt()
	// A node that has never had the old secret joins.
	late := c.node("west/late", "--secret-file @ours")
	readLogsUntil(`msg="site is live" site=west/late`)
	c.watch(late, "--secret-file @ours").await(`"coverage":\{"sites":4,"expected":4,`)
}

func askWithGrpcurl(t *testing.T, c *securedCluster, n *securedNode) {
	needs(t, "grpcurl")
	for token, want := range map[string]string{"kept": `"site": "west/far"`, "short": "expired at"} {
		cmd := exec.CommandContext(t.Context(), "grpcurl", "-cacert", filepath.Join(c.folder, "cert"),
			"-expand-headers", "-H", "Authorization: Bearer ${TOKEN}", n.listen, "treeline.v1.Treeline/Sites")
		cmd.Env = append(os.Environ(), "TOKEN="+c.read(token))
		if output, err := cmd.CombinedOutput(); !strings.Contains(string(output), want) {
			t.Errorf("got %v: %s, want %s", err, output, want)
		}
	}
}
