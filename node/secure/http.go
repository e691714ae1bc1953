package secure

import (
	"crypto/tls"
	"net"
	"net/http"
)

// HTTP makes a port beyond loopback require TLS and a credential. A request's
// context is done when its credential lapses.
func (g *Guard) HTTP(l net.Listener, h http.Handler) (net.Listener, http.Handler) {
	if address, ok := l.Addr().(*net.TCPAddr); g == nil || ok && address.IP.IsLoopback() {
		return l, h
	}
	if g.config.CertFile == "" {
		g.config.Log.Info("the HTTP port serves the cluster's own certificate; for browsers and Prometheus, give --tls-cert and --tls-key")
	}
	return tls.NewListener(l, g.serverTLS("h2", "http/1.1")), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p, err := g.admitRequest(r)
		if err != nil {
			w.Header().Add("WWW-Authenticate", `Bearer realm="treeline"`)
			w.Header().Add("WWW-Authenticate", `Basic realm="treeline"`)
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		ctx, c := begin(r.Context(), p, nil)
		defer c.end(nil)
		defer g.follow(c)()
		h.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (g *Guard) admitRequest(r *http.Request) (*pass, error) {
	if r.TLS == nil {
		return nil, errNoCredential
	}
	if chain := r.TLS.PeerCertificates; len(chain) > 0 {
		h, err := g.identify(chain)
		if err != nil {
			return nil, err
		}
		return g.admit(h, "")
	}
	// A browser can ask its user for a password, but not for a bearer token.
	if _, password, ok := r.BasicAuth(); ok {
		return g.admit(nil, "Bearer "+password)
	}
	return g.admit(nil, r.Header.Get("Authorization"))
}
