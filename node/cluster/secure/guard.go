// Package secure keeps strangers out of a node: it encrypts gossip, puts TLS on
// the node's ports, and judges each caller's credential. It owns the secret and certificate
// files, and touches no other part of the node: the server's Policy says what a token may call.
//
// Every method works on a nil *Guard, which stands for a node with no secret
// and lets everything through.
package secure

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/setting"
)

// checkEvery is how soon an edited file takes effect, and a lapsed credential
// loses its calls.
const checkEvery = 500 * time.Millisecond

// Config names a node's credentials.
type Config struct {
	Site       dht.Site
	SecretFile string
	// CertFile and KeyFile are the operator's certificate, if any, for clients
	// that do not ask for secret.ServerName.
	CertFile, KeyFile string
	// Revoked reports whether a token is revoked. It is asked at every call.
	Revoked func(id string) bool
	Log     *slog.Logger
}

// A Guard is the security of one node.
type Guard struct {
	handshakes atomic.Int32 // under way on the gRPC port
	config     Config
	key        secret.Key
	keyring    *memberlist.Keyring
	secrets    atomic.Pointer[secrets]
	operator   atomic.Pointer[tls.Certificate]

	mu      sync.Mutex
	conns   map[*conn]struct{}
	holders map[secret.Identity]*holder
	calls   map[*call]struct{} // those that may last
}

// secrets is one version of the secret file.
type secrets struct {
	ring        secret.Ring
	certificate *tls.Certificate
}

// Open reads the files. Without a secret file it returns nil.
func Open(config Config) (*Guard, error) {
	switch {
	case (config.CertFile == "") != (config.KeyFile == ""):
		given := "tls-cert"
		if config.KeyFile != "" {
			given = "tls-key"
		}
		return nil, setting.Errorf(given, "--tls-cert and --tls-key go together; give both or neither")
	case config.SecretFile == "" && config.CertFile != "":
		return nil, setting.Errorf("tls-cert",
			`--tls-cert needs a cluster secret; make one with "treeline keygen", and give it with --secret-file`)
	case config.SecretFile == "":
		return nil, nil
	}
	if config.Revoked == nil {
		config.Revoked = func(string) bool { return false }
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	g := &Guard{
		config: config, key: secret.NewKey(), keyring: new(memberlist.Keyring),
		conns: map[*conn]struct{}{}, holders: map[secret.Identity]*holder{}, calls: map[*call]struct{}{},
	}
	if err := g.loadSecrets(); err != nil {
		return nil, setting.Blame("secret-file", err)
	}
	if config.CertFile != "" {
		if err := g.loadCertificate(); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// Keyring holds the gossip keys, and follows the secret file.
func (g *Guard) Keyring() *memberlist.Keyring {
	if g == nil {
		return nil
	}
	return g.keyring
}

// Run follows the files, and ends the calls and connections whose credential has
// lapsed, until ctx is done.
func (g *Guard) Run(ctx context.Context) error {
	if g == nil {
		<-ctx.Done()
		return nil
	}
	// Each job has its own goroutine, so that no slow disk or peer delays a sweep.
	var jobs sync.WaitGroup
	repeat := func(job func()) {
		jobs.Go(func() {
			for ticks := time.Tick(checkEvery); ; {
				select {
				case <-ticks:
					job()
				case <-ctx.Done():
					return
				}
			}
		})
	}
	repeat(func() { g.sweep(time.Now()) })
	repeat(func() { g.renew(ctx) })
	repeat(g.reloader("secrets", g.loadSecrets, g.config.SecretFile))
	if g.config.CertFile != "" {
		repeat(g.reloader("certificate", g.loadCertificate, g.config.CertFile, g.config.KeyFile))
	}
	jobs.Wait()
	return nil
}

// serverTLS gives the cluster's certificates to those who ask for them, and only
// asks those for theirs, since a browser would put that question to its user.
func (g *Guard) serverTLS(protocols ...string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config := &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true}
		certificate := g.secrets.Load().certificate
		if hello.ServerName == secret.ServerName {
			config.ClientAuth = tls.RequestClientCert
		} else if operator := g.operator.Load(); operator != nil {
			certificate = operator
		}
		config.Certificates = []tls.Certificate{*certificate}
		return config, nil
	}}
}
