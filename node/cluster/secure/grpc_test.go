package secure

import (
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

func wantError(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v: %v; want %v with %q", status.Code(err), err, code, text)
	}
}

// watch starts a watch, and returns a function that waits for what comes next.
func watch(t *testing.T, client *api.Client) func() error {
	pull, stop := iter.Pull2(client.Watch(t.Context(), nil))
	t.Cleanup(stop)
	next := func() error {
		_, err, _ := pull()
		return err
	}
	check(t, next())
	return next
}

func TestEachCredentialReachesOnlyItsServices(t *testing.T) {
	ours, ctx := secret.New(), t.Context()
	a, b, token := newSite(t, "jp/a", ours), newSite(t, "jp/b", ours), newToken(ours, time.Hour)

	node := a.connect(b.DialOption("jp/a", nil))
	check(t, link(t, node)())
	if got := must(treelinev1.NewTreelineClient(node).Query(ctx, nil)).GetMetric(); got != "jp/b" {
		t.Errorf("a node calls as %q", got)
	}
	wantError(t, link(t, a.connect(b.DialOption("jp/c", nil)))(), codes.Unavailable, "the node there is jp/a, not jp/c")

	operator := a.client(api.WithSecretFile(a.secretFile))
	must(operator.Revoke(ctx, nil))
	reader := a.client(api.WithToken(token))
	if got := must(operator.Query(ctx, nil)).GetMetric() + "," + must(reader.Query(ctx, nil)).GetMetric(); got != ",bulk" {
		t.Errorf("the secret and a token call as %q", got)
	}
	_, err := reader.Revoke(ctx, nil)
	wantError(t, err, codes.PermissionDenied, "it can only read")

	ring, bearing := secret.Ring{ours}, metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token.Reveal())
	withCertificate := credentials.NewTLS(secret.ClientTLS(must(ring.Certify(secret.NewKey(), "")), ring.Authorities(), ""))
	withoutOne := credentials.NewTLS(secret.ClientTLS(nil, ring.Authorities(), ""))
	for _, transport := range []credentials.TransportCredentials{withCertificate, withoutOne} {
		_, err = peerv1.NewPeerClient(a.connect(grpc.WithTransportCredentials(transport))).Children(bearing, nil)
		wantError(t, err, codes.PermissionDenied, "only nodes")
	}
	_, err = treelinev1.NewTreelineClient(a.connect(grpc.WithTransportCredentials(withoutOne))).Query(ctx, nil)
	wantError(t, err, codes.Unauthenticated, "this cluster has a secret")
	_, err = treelinev1.NewTreelineClient(a.connect(grpc.WithTransportCredentials(insecure.NewCredentials()))).Query(bearing, nil)
	wantError(t, err, codes.Unauthenticated, "over TLS")

	foreign := secret.ClientTLS(must(secret.Ring{secret.New()}.Certify(secret.NewKey(), "jp/b")), ring.Authorities(), "")
	wantError(t, link(t, a.connect(grpc.WithTransportCredentials(credentials.NewTLS(foreign))))(), codes.Unavailable, "")
}

func TestARefusedClientLearnsWhy(t *testing.T) {
	ours, theirs := secret.New(), secret.New()
	guarded, plain := newSite(t, "jp/a", ours), newSite(t, "jp/b")
	must(plain.client().Query(t.Context(), nil))
	for want, client := range map[string]*api.Client{
		"give --secret-file or --token-file":     guarded.client(),
		"use the cluster's current secret file":  guarded.client(api.WithSecretFile(newFile(t, theirs))),
		"of another cluster, or has dropped":     guarded.client(api.WithToken(newToken(theirs, time.Hour))),
		"expired at":                             guarded.client(api.WithToken(newToken(ours, -time.Second))),
		"has no secret; leave out --secret-file": plain.client(api.WithSecretFile(newFile(t, ours))),
		"has no secret; leave out --token-file":  plain.client(api.WithToken(newToken(ours, time.Hour))),
	} {
		_, err := client.Query(t.Context(), nil)
		wantError(t, err, codes.Unauthenticated, want)
		for _, err := range client.Watch(t.Context(), nil) {
			wantError(t, err, codes.Unauthenticated, want)
		}
	}
}

func TestCallsEndWhenTheirCredentialLapses(t *testing.T) {
	old, fresh := secret.New(), secret.New()
	a := newSite(t, "jp/a", old, fresh)
	revoked, kept := newToken(old, 9*time.Hour), newToken(fresh, 9*time.Hour)
	tokenFile, secretFile := newFile(t, newToken(old, 9*time.Hour)), newFile(t, old)
	with := func(option api.Option) func() error { return watch(t, a.client(option)) }
	byRevoked, byShort := with(api.WithToken(revoked)), with(api.WithToken(newToken(old, time.Hour)))
	byOldToken, byOldSecret := with(api.WithToken(newToken(old, 9*time.Hour))), with(api.WithSecretFile(newFile(t, old)))
	byTokenFile, bySecretFile := with(api.WithTokenFile(tokenFile)), with(api.WithSecretFile(secretFile))
	with(api.WithToken(kept))

	check(t, a.ledger.Put(ledger.Revoked, revoked.ID, ""))
	a.sweep(time.Now())
	wantError(t, byRevoked(), codes.Unauthenticated, "is revoked")
	a.sweep(time.Now().Add(2 * time.Hour))
	wantError(t, byShort(), codes.Unauthenticated, "expired at")

	save(t, tokenFile, kept)
	save(t, secretFile, fresh)
	a.hold(fresh)
	wantError(t, byOldToken(), codes.Unauthenticated, "since dropped")
	wantError(t, byOldSecret(), codes.Unauthenticated, "current secret file")
	check(t, byTokenFile())
	check(t, bySecretFile())

	a.sweep(time.Now().Add(3 * time.Hour))
	eventually(t, "only the three with a valid credential to be left", func() bool {
		conns, calls := a.snapshot()
		return len(conns) == 3 && len(calls) == 3
	})
}

func TestPeerStreamsOutliveARotationOnlyIfBothEndsTakePart(t *testing.T) {
	old, fresh := secret.New(), secret.New()
	a, b, left := newSite(t, "jp/a", old), newSite(t, "jp/b", old), newSite(t, "jp/left", old)
	open := func(from, to *site) func() error {
		try := link(t, to.connect(from.DialOption(to.name, to.route)))
		check(t, try())
		return try
	}
	ab, ba, toLeft, fromLeft := open(a, b), open(b, a), open(a, left), open(left, a)
	for _, ring := range []secret.Ring{{old, fresh}, {fresh, old}, {fresh}} {
		for _, s := range []*site{a, b} {
			s.hold(ring...)
			check(t, ab())
			check(t, ba())
		}
	}
	eventually(t, "the streams of the site left behind to end", func() bool { return toLeft() != nil && fromLeft() != nil })
	check(t, ab())
	check(t, ba())
}

func TestABadEditKeepsTheSecrets(t *testing.T) {
	ours := secret.New()
	a := newSite(t, "jp/a", ours)
	reload := a.reloader("secrets", a.Identity().ReadSecrets, a.secretFile)
	check(t, os.WriteFile(a.secretFile, []byte(ours.Reveal()[:60]), 0o600))
	reload()
	reload()
	must(a.client(api.WithToken(newToken(ours, time.Hour))).Query(t.Context(), nil))
	if log := a.log.String(); strings.Count(log, ":1: the secret is cut short") != 1 || strings.Contains(log, ours.Reveal()[20:40]) {
		t.Errorf("the log must give the cause once, and no secret:\n%s", log)
	}
}
