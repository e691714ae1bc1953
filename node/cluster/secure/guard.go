// Package secure keeps strangers out of a node: it puts TLS on the node's ports and connections,
// judges each caller's credential, and ends what rests on one that has lapsed. It owns the operator's
// certificate files. Package identity tells it whom to admit, and the server's Policy what they may call.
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

	"golang.org/x/time/rate"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/config/setting"
)

// checkEvery is how soon an edited file takes effect, and a lapsed credential
// loses its calls.
const checkEvery = 500 * time.Millisecond

// Config names a node's credentials.
type Config struct {
	Identity *identity.Identity // nil for none
	// CertFile and KeyFile are the operator's certificate, if any, for clients
	// that do not ask for secret.ServerName.
	CertFile, KeyFile string
	Log               *slog.Logger
}

// A Guard is the security of one node.
type Guard struct {
	handshakes atomic.Int32 // under way
	config     Config
	vetter     func(dht.Site) // it may be nil
	operator   atomic.Pointer[tls.Certificate]
	// These pace the log of the nodes that this one has refused, and of those that have refused it.
	refusing, refused rate.Sometimes

	mu      sync.Mutex
	conns   map[*Conn]struct{}
	holders map[holderName]*holder
	calls   map[*call]struct{} // those that may last
}

// Open reads the files. Without an identity it returns nil.
func Open(config Config) (*Guard, error) {
	switch {
	case (config.CertFile == "") != (config.KeyFile == ""):
		given := "tls-cert"
		if config.KeyFile != "" {
			given = "tls-key"
		}
		return nil, setting.Errorf(given, "--tls-cert and --tls-key go together; give both or neither")
	case config.Identity == nil && config.CertFile != "":
		return nil, setting.Errorf("tls-cert",
			`--tls-cert needs a cluster secret; make one with "treeline keygen", and give it with --secret-file`)
	case config.Identity == nil:
		return nil, nil
	}
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	g := &Guard{
		config: config, refusing: rate.Sometimes{Interval: time.Minute}, refused: rate.Sometimes{Interval: time.Minute},
		conns: map[*Conn]struct{}{}, holders: map[holderName]*holder{}, calls: map[*call]struct{}{},
	}
	if config.CertFile != "" {
		if err := g.loadCertificate(); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// Identity is the node's own.
func (g *Guard) Identity() *identity.Identity {
	if g == nil {
		return nil
	}
	return g.config.Identity
}

// SetVetter has the guard call f before it deals with a site over gRPC or HTTP, so that f
// can first find out whether that has been revoked. It must come before any such connection.
func (g *Guard) SetVetter(f func(dht.Site)) {
	if g != nil {
		g.vetter = f
	}
}

func (g *Guard) vet(site dht.Site) {
	if g.vetter != nil && site != "" {
		g.vetter(site)
	}
}

// Run follows the files, and ends the calls and connections whose credential has
// lapsed, until ctx is done. It fails once the cluster will not have this node.
func (g *Guard) Run(ctx context.Context) error {
	if g == nil {
		<-ctx.Done()
		return nil
	}
	// Each job has its own goroutine, so that no slow disk or peer delays a sweep.
	var jobs sync.WaitGroup
	defer jobs.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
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
	if file := g.config.Identity.SecretFile(); file != "" {
		repeat(g.reloader("secrets", g.config.Identity.ReadSecrets, file))
	}
	if g.config.CertFile != "" {
		repeat(g.reloader("certificate", g.loadCertificate, g.config.CertFile, g.config.KeyFile))
	}
	return g.config.Identity.Run(ctx)
}

// serverTLS gives the cluster's certificates to those who ask for them, and only
// asks those for theirs, since a browser would put that question to its user.
func (g *Guard) serverTLS(protocols ...string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config := &tls.Config{MinVersion: tls.VersionTLS13, NextProtos: protocols, SessionTicketsDisabled: true}
		certificate := g.config.Identity.Current().Papers.Certificate()
		if hello.ServerName == secret.ServerName {
			config.ClientAuth = tls.RequestClientCert
		} else if operator := g.operator.Load(); operator != nil {
			certificate = operator
		}
		config.Certificates = []tls.Certificate{*certificate}
		return config, nil
	}}
}
