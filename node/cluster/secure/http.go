package secure

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
)

// ListenHTTP puts TLS on a port beyond loopback, and returns the port's URL.
func (g *Guard) ListenHTTP(l net.Listener) (net.Listener, string) {
	if address, ok := l.Addr().(*net.TCPAddr); g == nil || ok && address.IP.IsLoopback() {
		return l, "http://" + l.Addr().String()
	}
	if g.config.CertFile == "" {
		g.config.Log.Info("the HTTP port serves the cluster's own certificate; " +
			"for browsers and Prometheus, give --tls-cert and --tls-key")
	}
	return tls.NewListener(l, g.serverTLS("h2", "http/1.1")), "https://" + l.Addr().String()
}

// Require makes a handler need a credential, on loopback too. A request's context
// bears the caller, and is done when the credential lapses.
//
// It takes no cookie and no password, since a browser would send those by itself,
// whichever site had made the request.
func (g *Guard) Require(h http.Handler) http.Handler {
	if g == nil {
		return h
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := g.admitRequest(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", `Bearer realm="treeline"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		ctx, c := begin(r.Context(), p, nil)
		defer c.end(nil)
		defer g.follow(c)()
		h.ServeHTTP(w, r.WithContext(ctx))
	})
}

var errNoToken = errors.New("this cluster has a secret; " +
	`send "Authorization: Bearer TOKEN", with one from ` + createToken)

func (g *Guard) admitRequest(r *http.Request) (*pass, error) {
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		h, err := g.identify(r.TLS.PeerCertificates)
		if err != nil {
			return nil, err
		}
		g.vet(h.site)
		return g.admit(h, "")
	}
	if authorization := r.Header.Get("Authorization"); authorization != "" {
		return g.admit(nil, authorization)
	}
	return nil, errNoToken
}

// Explain returns the error of a call, or why its credential has lapsed if that ended it.
func Explain(ctx context.Context, err error) error {
	if lapsed, ok := errors.AsType[lapse](context.Cause(ctx)); ok {
		return unauthenticated(lapsed)
	}
	return err
}
