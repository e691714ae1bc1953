package secret

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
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
	forms := []string{ring[0].Reveal()[20:40], token.Reveal()[20:40]}
	for _, raw := range [][]byte{ring[0].key()[:6], token.data()[:6], key.private()[:6]} {
		forms = append(forms, hex.EncodeToString(raw), strings.Trim(fmt.Sprintf("%d", raw), "[]"), strings.Trim(string(must(json.Marshal(raw))), `"`))
	}
	for _, form := range forms {
		if strings.Contains(out.String(), form) {
			t.Errorf("the output holds %s", form)
		}
	}
}

func TestAChangedTokenGainsNothing(t *testing.T) {
	ring, expires := Ring{New(), New()}, time.Date(2031, 2, 3, 4, 5, 6, 0, time.UTC)
	made := must(ring.IssueToken(Claims{Name: "Aiko & co", Expires: expires, MaxClass: " Bulk", Roles: Ask | Record, Zone: "jp"}))
	token := must(ParseToken(made.Reveal()))
	want := Claims{
		Kind: Bearer, ID: made.ID, Name: "Aiko & co", Expires: expires, MaxClass: "bulk", Roles: Ask | Record, Zone: "jp",
		Key: made.Key, Authority: ring[0].authority,
	}
	if !reflect.DeepEqual(token.Claims, want) || !token.Genuine(nil) {
		t.Errorf("got %#v, want %#v", token.Claims, want)
	}
	for i := range token.data() {
		data := token.data()
		data = slices.Concat(data[:i], []byte{data[i] ^ 1<<(i%8)}, data[i+1:])
		if changed, err := ParseToken(tokenForm.encode(data)); err == nil && !reflect.DeepEqual(changed.Claims, want) {
			t.Errorf("byte %d is not signed", i)
		}
	}
}

func TestATokenOfTheFirstFormatStillReads(t *testing.T) {
	ours := New()
	data := slices.Concat(binary.BigEndian.AppendUint64(random(idSize), 1<<32), []byte{2}, ours.authority[:])
	mac := hmac.New(sha256.New, ours.derive("tokens"))
	mac.Write(data)
	data = mac.Sum(data)
	token := must(ParseToken(tokenForm.encode(data)))
	if !token.Genuine(Ring{New(), ours}) || token.Roles != Read || token.MaxClass != "bulk" || token.CanSign() {
		t.Errorf("got %#v", token.Claims)
	}
	data[expiresAt]++
	if token.Genuine(nil) || must(ParseToken(tokenForm.encode(data))).Genuine(Ring{ours}) {
		t.Error("it passed without its secret, or with another expiry")
	}
}

func TestALoanNeverExceedsItsLender(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	token := must(Ring{New()}.NewToken(now.Add(time.Hour), "bulk", Ask))
	first := must(token.Lend(All, "one", now.Add(time.Minute)))
	second := must(Unpack(must(first.Lend(Ask|Administer, "two", now.Add(time.Hour))).Pack()))
	if second.Roles != Ask || !second.Expires.Equal(first.Expires) || !slices.Equal(second.Scopes, []string{"one", "two"}) {
		t.Errorf("got %#v", second.Claims)
	}
	if _, err := ParseToken(tokenForm.encode(first.Pack())); err == nil {
		t.Error("a loan passes for a token")
	}
}

func TestAProofHoldsForItsMessageAlone(t *testing.T) {
	token := must(Ring{New()}.NewToken(time.Now(), "bulk"))
	proof := token.Sign([]byte("a"))
	if signer := must(proof.Verify([]byte("a"))); signer.ID != token.ID {
		t.Errorf("signed by %v", signer)
	}
	other := must(Ring{New()}.NewToken(time.Now(), "bulk")).Sign([]byte("b"))
	for name, p := range map[string]Proof{"the same": proof, "none": "", "another's signature": other[:64] + proof[64:]} {
		if _, err := p.Verify([]byte("b")); err == nil {
			t.Errorf("%s proves another message", name)
		}
	}
}

func TestClientAcceptsOnlyTheNodeThatItMeans(t *testing.T) {
	ours, theirs, key := New(), New(), NewKey()
	chain := func(ring Ring, key Key, site dht.Site) []*x509.Certificate {
		return must(x509.ParseCertificates(slices.Concat(must(ring.Certify(key, site)).Certificate().Certificate...)))
	}
	shown := func(credentials ...Credential) []*x509.Certificate {
		return must(x509.ParseCertificates(slices.Concat(Papers(credentials).Certificate().Certificate...)))
	}
	invitation := must(ParseInvitation(must(Ring{theirs, ours}.Invite("jp/a", time.Now(), 0)).Reveal()))
	invited := must(invitation.Accept())
	renewed := must(invited.Renewed(must(Ring{ours}.renew(invited[0].Claims))))
	misnamed := theirs
	misnamed.authority = ours.authority
	if _, err := invited[1].extend(template(Member, Claims{}), NewKey()); err == nil {
		t.Error("a site can certify another key as itself")
	}
	for name, c := range map[string]struct {
		chain []*x509.Certificate
		want  error
	}{
		"ours":                {chain(Ring{ours}, key, "jp/a"), nil},
		"ours second":         {chain(Ring{theirs, ours}, key, "jp/a"), nil},
		"another site":        {chain(Ring{ours}, key, "jp/b"), errors.New("the node there is jp/b, not jp/a")},
		"a client":            {chain(Ring{ours}, key, ""), ErrStranger},
		"another cluster":     {chain(Ring{theirs}, key, "jp/a"), ErrStranger},
		"the wrong signature": {must(x509.ParseCertificates(must(misnamed.certify(holderTemplate("jp/a"), key.public())))), ErrStranger},
		"two keys":            {append(chain(Ring{theirs}, NewKey(), "jp/a"), chain(Ring{ours}, key, "jp/a")...), ErrStranger},
		"two sites":           {append(chain(Ring{theirs}, key, "jp/a"), chain(Ring{ours}, key, "jp/b")...), ErrStranger},
		"invited":             {shown(invited...), nil},
		"renewed":             {shown(renewed...), nil},
		"an invitation":       {shown(invitation.papers...), ErrStranger},
		"a token":             {shown(must(Ring{ours}.NewToken(time.Now(), "bulk")).Credential), ErrStranger},
		"a site's loan":       {shown(must(invited[1].Lend(All, "x", time.Time{}))), ErrStranger},
		"none":                {nil, ErrStranger},
	} {
		got := ClientTLS(nil, Ring{ours}.Authorities(), "jp/a").VerifyConnection(tls.ConnectionState{PeerCertificates: c.chain})
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
