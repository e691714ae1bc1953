package secret

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Every cluster's files depend on these staying as they are. They were worked
// out apart from this package, from RFC 5869.
func TestDerivationIsStable(t *testing.T) {
	s := must(Parse("treeline-secret-aaaqeayeaudaocajbifqydiob4ibceqtcqkrmfyydenbwha5dypzcjt6ri"))
	for purpose, want := range map[string]string{
		"gossip":       "32a5f91b964dad37f2a832b072ac05ec5d1539d2e89e1c774065502ace538099",
		"certificates": "023289c9313556ba4b03d4d0190ff2bffd69a83a3ee72ae1756ea2a8db8d8beb",
		"tokens":       "24caff2841b83dafc25314a7f15b606ae515bd2bed7a5cab055f31e8138b9690",
	} {
		if got := hex.EncodeToString(s.derive(purpose)); got != want {
			t.Errorf("the key for %s is %s, want %s", purpose, got, want)
		}
	}
}

func TestNothingPrintsACredential(t *testing.T) {
	ring, key := Ring{New()}, NewKey()
	token := must(ring.NewToken(time.Now(), "bulk"))
	type hidden struct {
		ring  Ring
		token *Token
		key   Key
	}
	var out bytes.Buffer
	for _, value := range []any{ring, ring[0], token, &token, key, hidden{ring, &token, key}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb, value)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		out.Write(must(json.Marshal(value)))
	}
	forms := []string{ring[0].Reveal()[20:40], token.Reveal()[110:130]}
	for _, raw := range [][]byte{ring[0].key()[:6], token.data()[macAt : macAt+6], key.private()[:6]} {
		forms = append(forms, hex.EncodeToString(raw), strings.Trim(fmt.Sprintf("%d", raw), "[]"), strings.Trim(string(must(json.Marshal(raw))), `"`))
	}
	for _, form := range forms {
		if strings.Contains(out.String(), form) {
			t.Errorf("the output holds %s", form)
		}
	}
}

func TestOnlyAnUnchangedTokenIsSigned(t *testing.T) {
	old, fresh, expires := New(), New(), time.Date(2031, 2, 3, 4, 5, 6, 0, time.UTC)
	made := must(Ring{old, fresh}.NewToken(expires, " Bulk"))
	token := must(ParseToken(made.Reveal()))
	if want := (Claims{made.ID, expires, "bulk", 0, old.authority}); token.Claims != want {
		t.Errorf("got %v, want %v", token.Claims, want)
	}
	ring := Ring{fresh, old}
	if !ring.Signed(token) || ring[:1].Signed(token) {
		t.Error("a token must hold for just as long as its secret is accepted")
	}
	for bit := range 8 * tokenSize {
		data := slices.Clone(token.data())
		data[bit/8] ^= 1 << (bit % 8)
		if changed, err := ParseToken(tokenForm.encode(data)); err == nil && ring.Signed(changed) {
			t.Errorf("bit %d is not signed", bit)
		}
	}
}

func TestClientAcceptsOnlyTheNodeThatItMeans(t *testing.T) {
	ours, theirs, key := New(), New(), NewKey()
	chain := func(ring Ring, key Key, site dht.Site) []*x509.Certificate {
		return must(x509.ParseCertificates(slices.Concat(must(ring.Certify(key, site)).Certificate...)))
	}
	misnamed := theirs
	misnamed.authority = ours.authority
	for name, c := range map[string]struct {
		chain []*x509.Certificate
		want  error
	}{
		"ours":                {chain(Ring{ours}, key, "jp/a"), nil},
		"ours second":         {chain(Ring{theirs, ours}, key, "jp/a"), nil},
		"another site":        {chain(Ring{ours}, key, "jp/b"), errors.New("the node there is jp/b, not jp/a")},
		"a client":            {chain(Ring{ours}, key, ""), ErrStranger},
		"another cluster":     {chain(Ring{theirs}, key, "jp/a"), ErrStranger},
		"the wrong signature": {chain(Ring{misnamed}, key, "jp/a"), ErrStranger},
		"two keys":            {append(chain(Ring{theirs}, NewKey(), "jp/a"), chain(Ring{ours}, key, "jp/a")...), ErrStranger},
		"two sites":           {append(chain(Ring{theirs}, key, "jp/a"), chain(Ring{ours}, key, "jp/b")...), ErrStranger},
		"none":                {nil, ErrStranger},
	} {
		got := ClientTLS(nil, Ring{ours}.Authorities(), "jp/a").VerifyConnection(tls.ConnectionState{PeerCertificates: c.chain})
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
