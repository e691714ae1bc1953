package secret

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/dht"
)

// ServerName is the TLS name by which a client asks for the cluster's own
// certificates. No host can have it.
const ServerName = "cluster.treeline.invalid"

// ErrStranger says that the other end of a connection has no papers from a secret that this one trusts.
var ErrStranger = errors.New("it is not of this cluster")

// Identify reads the certificates of a finished handshake, and returns the claims of each chain.
// The caller must judge their authorities, since anyone can make one up.
func Identify(certificates []*x509.Certificate) ([]Claims, error) {
	chains, err := split(certificates)
	if err != nil {
		return nil, ErrStranger
	}
	var shown []Claims
	for _, chain := range chains {
		c, err := verify(chain)
		if err != nil || c.Kind != Holder && c.Kind != Member || len(c.Scopes) > 0 {
			return nil, ErrStranger
		}
		shown = append(shown, c)
		// The handshake proves the first key only, so all must have it.
		if c.Key != shown[0].Key || c.Site != shown[0].Site {
			return nil, ErrStranger
		}
	}
	return shown, nil
}

// IdentifyNode is Identify for a client. It accepts only a node that one of the trusted
// authorities certifies: that of the given site, or any if that is empty.
func IdentifyNode(certificates []*x509.Certificate, trusted []Authority, site dht.Site) ([]Claims, error) {
	shown, err := Identify(certificates)
	isTrusted := func(c Claims) bool { return slices.Contains(trusted, c.Authority) }
	switch {
	case err != nil, shown[0].Site == "", !slices.ContainsFunc(shown, isTrusted):
		return nil, ErrStranger
	case site != "" && shown[0].Site != site:
		return nil, fmt.Errorf("the node there is %s, not %s", shown[0].Site, site)
	}
	return shown, nil
}

// ClientTLS accepts whom IdentifyNode does. The bearer of a token shows no papers.
func ClientTLS(own Papers, trusted []Authority, site dht.Site) *tls.Config {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: ServerName,
		NextProtos: []string{"h2"},
		// The usual check is of host names and dates. VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := IdentifyNode(state.PeerCertificates, trusted, site)
			return err
		},
	}
	if own != nil {
		config.Certificates = []tls.Certificate{*own.Certificate()}
	}
	return config
}
