package secure

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

// beyondLoopback is a loopback listener that says it listens everywhere.
type beyondLoopback struct{ net.Listener }

func (beyondLoopback) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

// saveKeyPair writes a new certificate and its key to one file, and returns who trusts it.
func saveKeyPair(t *testing.T, path string) *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	check(t, os.WriteFile(path, fmt.Appendf(nil, "\ufeff%s%s",
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})), 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(certificate)))
	return &tls.Config{RootCAs: roots}
}

func TestHTTPBeyondLoopbackNeedsTLSAndACredential(t *testing.T) {
	ring, pair := secret.Ring{secret.New()}, filepath.Join(t.TempDir(), "pair.pem")
	usual, token := saveKeyPair(t, pair), newToken(ring[0], time.Hour)
	g := must(Open(Config{Identity: holding(t, ring...), CertFile: pair, KeyFile: pair}))
	local := must(net.Listen("tcp", "127.0.0.1:0"))
	if l, url := g.ListenHTTP(local); l != local || url != "http://"+local.Addr().String() {
		t.Errorf("loopback has TLS, at %s", url)
	}
	listener, _ := g.ListenHTTP(beyondLoopback{local})
	handler := g.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "class %q", CallerOf(r.Context()).MaxClass)
		if r.URL.Path == "/stream" {
			g.sweep(token.Expires)
			<-r.Context().Done()
		}
	}))
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	expect := func(config *tls.Config, path, authorization, want string) {
		t.Helper()
		url := "https://" + local.Addr().String() + path
		if config == nil {
			url = strings.Replace(url, "https", "http", 1)
		}
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		request.Header.Set("Authorization", authorization)
		response, err := (&http.Transport{TLSClientConfig: config.Clone(), DisableKeepAlives: true, ForceAttemptHTTP2: true}).RoundTrip(request)
		got := fmt.Sprint(err)
		if err == nil {
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body) // a refusal may end in a reset
			got = fmt.Sprintf("%d %s", response.StatusCode, body)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	bearer := "Bearer " + token.Reveal()
	expect(usual, "/", bearer, `200 class "bulk"`)
	expect(usual, "/stream", bearer, `200 class "bulk"`)
	expect(usual, "/", "Basic "+base64.StdEncoding.EncodeToString([]byte(":"+token.Reveal())), "401")
	expect(secret.ClientTLS(must(ring.Certify(secret.NewKey(), "")), ring.Authorities(), ""), "/", "", `200 class ""`)
	expect(nil, "/", bearer, "400")
	expect(usual, "/", "", "401 this cluster has a secret")
	expect(usual, "/", "Bearer "+ring[0].Reveal(), "401 that is no whole token")
	expect(usual, "/", "Bearer "+newToken(secret.New(), time.Hour).Reveal(), "401 the token is of another cluster")

	renewed := saveKeyPair(t, pair)
	check(t, g.loadCertificate())
	expect(usual, "/", bearer, "tls: failed to verify certificate")
	check(t, os.WriteFile(pair, []byte("half written"), 0o600))
	if g.loadCertificate() == nil {
		t.Error("a bad certificate was loaded")
	}
	expect(renewed, "/", bearer, "200")
}

func TestBadCertificateFlags(t *testing.T) {
	file, open := newFile(t, secret.New()), filepath.Join(t.TempDir(), "pair.pem")
	own := holding(t, secret.New())
	saveKeyPair(t, open)
	check(t, os.Chmod(open, 0o644))
	for want, config := range map[string]Config{
		"give both or neither":   {Identity: own, CertFile: open},
		"needs a cluster secret": {CertFile: open, KeyFile: open},
		"run: chmod 600 " + open: {Identity: own, CertFile: open, KeyFile: open},
		"give a PEM certificate": {Identity: own, CertFile: open, KeyFile: file},
	} {
		if _, err := Open(config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
