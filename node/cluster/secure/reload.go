package secure

import (
	"bytes"
	"crypto/tls"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/config/setting"
)

// reloader returns a job that calls load, and logs each new reason why it fails.
func (g *Guard) reloader(what string, load func() error, paths ...string) func() {
	// A pipe can be read only once.
	if slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.Mode().IsRegular()
	}) {
		return func() {}
	}
	var logged string
	return func() {
		switch err := load(); {
		case err == nil && logged != "":
			logged = ""
			g.config.Log.Info("the " + what + " can be read again")
		case err != nil && err.Error() != logged:
			logged = err.Error()
			g.config.Log.Error("keeping the "+what+" read before", "cause", err)
		}
	}
}

func (g *Guard) loadCertificate() error {
	// A group may read the key, as is usual for one that several servers share.
	if openToAll(g.config.KeyFile) {
		return setting.Errorf("tls-key",
			"the --tls-key file is open to other users; run: chmod 600 %s", secret.ShellWord(g.config.KeyFile))
	}
	certificate, err := readKeyPair(g.config.CertFile, g.config.KeyFile)
	if err != nil {
		return setting.Errorf("tls-cert",
			"cannot use --tls-cert and --tls-key: %w; give a PEM certificate chain and its private key", err)
	}
	if old := g.operator.Swap(&certificate); old == nil || !old.Leaf.Equal(certificate.Leaf) {
		expires := certificate.Leaf.NotAfter.Format(time.RFC3339)
		g.config.Log.Info("read the certificate", "file", g.config.CertFile, "expires", expires)
	}
	return nil
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	var blocks [2][]byte
	for i, path := range []string{certFile, keyFile} {
		data, err := os.ReadFile(path)
		if err != nil {
			return tls.Certificate{}, err
		}
		blocks[i] = bytes.TrimPrefix(data, []byte("\ufeff"))
	}
	return tls.X509KeyPair(blocks[0], blocks[1])
}

// openToAll reports whether any user of the machine has some right to a file.
func openToAll(path string) bool {
	info, err := os.Stat(path)
	return err == nil && runtime.GOOS != "windows" && info.Mode().IsRegular() && info.Mode().Perm()&0o007 != 0
}
