package node_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query/walk"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// An operator has a cluster's secret, which no node has.
type operator struct {
	*testing.T
	file string
}

func newOperator(t *testing.T) operator {
	o := operator{t, filepath.Join(t.TempDir(), "secret")}
	sure(secret.Create(o.file))
	return o
}

func (o operator) ring() secret.Ring { return sure(secret.ReadRing(o.file)) }

func (o operator) invitation(site dht.Site, life time.Duration, roles secret.Roles) string {
	path := filepath.Join(o.TempDir(), "invitation")
	if err := os.WriteFile(path, []byte(sure(o.ring().Invite(site, time.Now().Add(life), roles)).Reveal()), 0o600); err != nil {
		o.Fatal(err)
	}
	return path
}

func (o operator) invite(site dht.Site, join *running, roles secret.Roles) node.Config {
	config := configOf(o.T, site, join)
	config.Data, config.KeepMB, config.HistoryMB, config.Input = o.TempDir(), 10, 10, steady(o.T, 100)
	config.InvitationFile = o.invitation(site, time.Hour, roles)
	return config
}

func dialOut(config node.Config, relays ...*running) node.Config {
	config.Join = nil
	for _, relay := range relays {
		config.DialOut = append(config.DialOut, relay.Address().String())
	}
	return config
}

// start gives the node a client with the secret.
func (o operator) start(config node.Config) *running {
	n := start(o.T, config)
	n.Client = o.client(n, api.WithSecretFile(o.file))
	return n
}

func (o operator) client(n *running, credential api.Option) *api.Client {
	client := sure(api.Dial(n.Address().String(), credential))
	o.Cleanup(func() { client.Close() })
	return client
}

func (o operator) token(roles secret.Roles, zone dht.Vertex) secret.Token {
	return sure(o.ring().IssueToken(secret.Claims{
		Name: "noc", Roles: roles, Zone: zone, MaxClass: "interactive", Expires: time.Now().Add(time.Hour),
	}))
}

func wantRefusal(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(fmt.Sprint(err), words) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %v and %q", err, code, words)
	}
}

// awaitAsked waits until a question finds the flows of so many sites.
func awaitAsked(t *testing.T, client *api.Client, zone string, sites int) {
	t.Helper()
	until(t, func() (any, bool) {
		answer, err := client.Ask(t.Context(), &treelinev1.Question{By: "site", Since: "1m", Zone: zone}, nil)
		return fmt.Sprint(answer, err), len(answer.GetTop()) == sites
	})
}

func (r *running) awaitOwnRules(t *testing.T) {
	t.Helper()
	until(t, func() (any, bool) {
		files, err := r.ListRules(t.Context(), &treelinev1.ListRulesRequest{})
		return fmt.Sprint(files, err), strings.Contains(fmt.Sprint(files), `"doors"`)
	})
}

const someRules = "EVENT Open(n int); CONTEXTS shut, ajar; INITIATE CONTEXT ajar PATTERN Open;"

func TestAllReachesSitesThatDialOutAndOutlivesTheirRelay(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a := o.start(o.invite("core/a", nil, 0))
	b := o.start(o.invite("core/b", a, secret.Ask))
	x := o.start(dialOut(o.invite("edge/x", nil, 0), a))
	y := o.start(dialOut(o.invite("edge/y", nil, 0), b))
	for _, n := range []*running{a, x} {
		wantBytes(t, n.await(t, "traffic", "/", 4), 2*400)
		wantBytes(t, n.await(t, "top_dst", "edge", 2), 2*200)
		awaitAsked(t, o.client(n, api.WithToken(o.token(secret.Read|secret.Ask, ""))), "/", 4)
		until(t, func() (any, bool) {
			answer, err := n.Query(t.Context(), &treelinev1.QueryRequest{Metric: "traffic", By: "site"})
			return fmt.Sprint(answer, err), len(answer.GetParts()) == 4 && answer.GetCoverage().GetSites() == 4
		})
		until(t, func() (any, bool) {
			past, err := n.History(t.Context(), &treelinev1.HistoryRequest{Metric: "traffic", Zone: "edge/y", Since: "1m"})
			return fmt.Sprint(past, err), len(past.GetPoints()) > 0
		})
		if s, err := n.Status(t.Context(), &treelinev1.StatusRequest{Site: "edge/y"}); s.GetRelay() != "core/b" || s.Gossip != nil {
			t.Errorf("%v, %v", s, err)
		}
		if why, err := n.Why(t.Context(), &treelinev1.WhyRequest{Zone: "edge/y"}); err != nil || why.GetWithheld() {
			t.Errorf("%v, %v", why, err)
		}
	}
	x.applyRules(t, "doors", someRules)
	if alerts, err := x.ListAlerts(t.Context(), &treelinev1.ListAlertsRequest{}); alerts.GetSender() != "core/b" {
		t.Errorf("the site that may ask does not send alerts: %v, %v", alerts, err)
	}
	y.awaitOwnRules(t)

	if err := a.stop(); err != nil {
		t.Fatal(err)
	}
	wantBytes(t, b.await(t, "traffic", "/", 4, "core/a"), 2*300)
	wantBytes(t, x.await(t, "traffic", "/", 4, "core/a"), 2*300)
	awaitAsked(t, b.Client, "edge", 2)
}

func TestABadInvitationGetsItsCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a := o.start(o.invite("a", nil, 0))
	used := o.invite("b", a, 0)
	b := o.start(used)
	replaced := o.invitation("b", time.Hour, 0)
	withdrawn := o.invitation("c", time.Hour, 0)
	sure(a.RevokeSite(t.Context(), &treelinev1.RevokeSiteRequest{Site: "c"}))
	a.await(t, "traffic", "/", 2)

	// The node that takes this one up has a clock which hides that it has expired.
	late := o.invite("d", a, 0)
	papers := sure(sure(secret.ReadInvitation(o.invitation("d", -time.Minute, 0))).Accept())
	if err := secret.WritePapers(filepath.Join(late.Data, "identity.new"), papers); err != nil {
		t.Fatal(err)
	}

	refuses := func(words string, site dht.Site, invitation string) {
		t.Helper()
		for _, config := range []node.Config{o.invite(site, a, 0), dialOut(o.invite(site, a, 0), a)} {
			config.InvitationFile = invitation
			n, err := node.New(config)
			if err == nil {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				err = n.Run(ctx)
				cancel()
			}
			if line := fmt.Sprint(err); !strings.Contains(line, words) || strings.Contains(line, "\n") {
				t.Errorf("got %q, want %q", line, words)
			}
		}
	}
	refuses("has been used already", "b", used.InvitationFile)
	refuses("expired at", "c", o.invitation("c", -time.Minute, 0))
	refuses("is of another cluster", "c", newOperator(t).invitation("c", time.Hour, 0))
	refuses("is for site b, and this node is c", "c", replaced)
	refuses("site c is revoked", "c", withdrawn)
	err := as(t, "d", late.Data).call(a).try(treelinev1.Treeline_Sites_FullMethodName)
	wantRefusal(t, err, codes.Unavailable, "expired at")

	a.awaitStates(t, map[string]string{"a": "live", "b": "live"})
	if err := b.stop(); err != nil {
		t.Fatal(err)
	}
	used.InvitationFile, used.Input = "", steady(t, 100) // its identity is enough
	o.start(used).await(t, "traffic", "/", 2)
}

// A thief has the data folder of a site, and a program of their own.
type thief struct {
	*secure.Guard
	t    *testing.T
	conn *grpc.ClientConn
}

func as(t *testing.T, site dht.Site, data string) thief {
	own := sure(identity.Read(identity.Config{Site: site, Data: data}))
	if err := own.Enrol(sure(ledger.Open(nil))); err != nil {
		t.Fatal(err)
	}
	return thief{Guard: sure(secure.Open(secure.Config{Identity: own})), t: t}
}

func (f thief) call(n *running) thief {
	f.conn = sure(link.Dialer{Guard: f.Guard}.Dial("", n.Address()))
	f.t.Cleanup(func() { f.conn.Close() })
	return f
}

// try sends an empty request.
func (f thief) try(method string) error {
	return f.conn.Invoke(f.t.Context(), method, &emptypb.Empty{}, &emptypb.Empty{})
}

func scanOf(site, by string) *peerv1.WalkRequest {
	until := time.Now().Truncate(time.Minute)
	question := &treelinev1.Question{By: by, Since: until.Add(-time.Hour).Format(time.RFC3339), Until: until.Format(time.RFC3339)}
	return &peerv1.WalkRequest{
		Vertex: site, Sites: []string{site}, Task: &peerv1.WalkRequest_Scan{Scan: &peerv1.ScanRequest{Question: question}},
	}
}

// walk shows a loan, if it is given one.
func (f thief) walk(request *peerv1.WalkRequest, loans ...secret.Credential) error {
	ctx := f.t.Context()
	for _, loan := range loans {
		ctx = metadata.AppendToOutgoingContext(ctx, "treeline-loan-bin", string(loan.Pack()))
	}
	_, err := sure(peerv1.NewPeerClient(f.conn).Walk(ctx, request)).Recv()
	return err
}

func TestAStolenNodeCanDoLittleAndNothingOnceRevoked(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a := o.start(o.invite("a", nil, 0))
	config := o.invite("stolen", a, 0)
	stolen := o.start(config)
	a.await(t, "traffic", "/", 2)
	f := as(t, "stolen", config.Data).call(a)

	for _, method := range []string{
		treelinev1.Alerts_Delete_FullMethodName, treelinev1.Metrics_Apply_FullMethodName, treelinev1.Rules_Apply_FullMethodName,
		treelinev1.Privacy_SetMask_FullMethodName, treelinev1.Admin_Retire_FullMethodName, treelinev1.Admin_Renew_FullMethodName,
		treelinev1.Metrics_Record_FullMethodName, treelinev1.Flows_Explain_FullMethodName,
	} {
		err := f.try(method)
		wantRefusal(t, err, codes.PermissionDenied, "site stolen is an invited site, which may not")
	}
	another := link.Naming(t.Context(), "b", "a")
	_, err := sure(peerv1.NewPeerClient(f.conn).Link(another)).Recv()
	wantRefusal(t, err, codes.FailedPrecondition, "must name it and its caller")
	_, err = sure(peerv1.NewRelayClient(f.conn).Await(another)).Recv()
	wantRefusal(t, err, codes.PermissionDenied, "must name the site that opens it")

	scan, asker := scanOf("a", "src"), o.token(secret.Ask, "")
	lend := func(by secret.Credential, zone string, request *peerv1.WalkRequest, life time.Duration) secret.Credential {
		return sure(by.Lend(secret.Ask, zone+" "+walk.Purpose(request), time.Now().Add(life)))
	}
	if err := f.walk(scan, lend(asker.Credential, "/", scan, time.Hour)); err != nil {
		t.Errorf("a host cannot pass a question on: %v", err)
	}
	forItself := lend(asker.Credential, "stolen", scan, time.Hour)
	wantRefusal(t, f.walk(scan), codes.PermissionDenied, "site stolen may not ask")
	for words, loans := range map[string][]secret.Credential{
		"site stolen may not ask": {lend(f.Identity().Own(), "/", scan, time.Hour)},
		"expired":                 {lend(asker.Credential, "/", scan, -time.Minute)},
		"another cluster":         {lend(newOperator(t).token(secret.Ask, "").Credential, "/", scan, time.Hour)},
		"another question, or another zone": {
			forItself, lend(forItself, "/", scan, time.Hour), lend(asker.Credential, "/", scanOf("a", "dst"), time.Hour),
			lend(o.token(secret.Ask, "stolen").Credential, "/", scan, time.Hour),
		},
	} {
		for _, loan := range loans {
			wantRefusal(t, f.walk(scan, loan), codes.PermissionDenied, words)
		}
	}

	reader := o.client(a, api.WithToken(o.token(secret.Read, "")))
	watch := sure(treelinev1.NewTreelineClient(f.conn).Watch(t.Context(), &treelinev1.QueryRequest{Metric: "traffic"}))
	sure(watch.Recv())
	_, err = stolen.RevokeSite(t.Context(), &treelinev1.RevokeSiteRequest{Site: "stolen"})
	wantRefusal(t, err, codes.FailedPrecondition, "name another with --node")
	sure(o.client(a, api.WithToken(o.token(secret.Administer, ""))).RevokeSite(t.Context(), &treelinev1.RevokeSiteRequest{Site: "stolen"}))
	until(t, func() (any, bool) {
		answer, err := watch.Recv()
		return answer, err != nil
	})
	err = f.call(a).try(treelinev1.Treeline_Sites_FullMethodName)
	wantRefusal(t, err, codes.Unavailable, "site stolen is revoked")
	a.Client = reader
	a.awaitStates(t, map[string]string{"a": "live", "stolen": "revoked"})
	a.await(t, "traffic", "/", 2, "stolen")

	_ = stolen.stop()
	o.start(o.invite("stolen", a, 0))
	wantBytes(t, a.await(t, "traffic", "/", 2), 2*200)
}

func TestInvitedSitesOutlastTheirSecret(t *testing.T) {
	t.Parallel()
	for _, holder := range []bool{false, true} {
		t.Run(fmt.Sprint("a node holds it: ", holder), func(t *testing.T) {
			t.Parallel()
			o := newOperator(t)
			first := o.invite("a", nil, 0)
			if holder {
				first.InvitationFile, first.SecretFile = "", o.file
			}
			a := o.start(first)
			config := o.invite("b", a, 0)
			b := o.start(config)
			x := o.start(dialOut(o.invite("x", nil, 0), a))
			a.await(t, "traffic", "/", 3)
			a.applyRules(t, "doors", someRules)
			old := o.client(x, api.WithToken(o.token(secret.Read, "")))

			for _, stage := range []func(string) (secret.Ring, error){secret.Add, secret.Promote, secret.Drop} {
				ring := sure(stage(o.file))
				if !holder {
					sure(o.client(a, api.WithSecretFile(o.file)).Renew(t.Context(), ring))
				}
				until(t, func() (any, bool) {
					kept := sure(secret.ReadPapers(filepath.Join(config.Data, identity.FileName))).Authorities()
					return kept, slices.Equal(kept, ring.Authorities())
				})
			}
			until(t, func() (any, bool) {
				_, err := old.Sites(t.Context(), &treelinev1.SitesRequest{})
				return err, status.Code(err) == codes.Unauthenticated
			})
			if err := b.stop(); err != nil {
				t.Fatal(err)
			}
			config.Input = steady(t, 100)
			o.start(config)
			newcomer := o.start(o.invite("c", a, 0))
			wantBytes(t, newcomer.await(t, "traffic", "/", 4), 2*400)
			newcomer.awaitOwnRules(t)
			if !holder {
				return
			}
			// The last node that holds the secret moves over.
			if err := a.stop(); err != nil {
				t.Fatal(err)
			}
			moved := o.invite("a", newcomer, 0)
			moved.Data = first.Data
			o.start(moved).awaitOwnRules(t)
			wantBytes(t, newcomer.await(t, "traffic", "/", 4), 2*400)
		})
	}
}

// post returns the status and the body.
func (r *running) post(t *testing.T, path, body string, headers ...string) string {
	t.Helper()
	request := sure(http.NewRequestWithContext(t.Context(), http.MethodPost, r.url("/api/v1/"+path), strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, sure(io.ReadAll(response.Body)))
}

func TestRolesAndZonesOverHTTP(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	config := o.invite("jp/a", nil, 0)
	log := filepath.Join(t.TempDir(), "log")
	config.Log = slog.New(slog.NewTextHandler(sure(os.Create(log)), nil))
	a := o.start(config)
	us := o.start(o.invite("us/b", a, 0))
	a.await(t, "traffic", "/", 2)
	bearing := func(roles secret.Roles, zone dht.Vertex) string {
		return "Authorization: Bearer " + o.token(roles, zone).Reveal()
	}
	admin, local := bearing(secret.Read|secret.Administer, ""), bearing(secret.All&^secret.Rotate, "jp")

	rules := fmt.Sprintf(`{"files": [{"name": "doors", "source": %q}]}`, someRules)
	for _, c := range []struct {
		want, path, body string
		headers          []string
	}{
		{"401 this cluster has a secret", "rules/apply", rules, nil},
		{"403 token", "rules/apply", rules, []string{bearing(secret.Read|secret.Ask|secret.Record, "")}},
		{"403 not allowed", "rules/apply", rules, []string{local}},
		{"403 not allowed", "sites/revoke", `{"site": "us/c"}`, []string{local}},
		{"403 token", "record", `{}`, []string{admin}},
		{"403 another web site", "rules/apply", rules, []string{admin, "Origin: http://elsewhere.example"}},
		{"400 a change is a body of JSON", "rules/apply", rules, []string{admin, "Content-Type: text/plain"}},
		{"400 bad body", "rules/apply", `{"file": []}`, []string{admin}},
		{"405 this call takes a GET", "query", `{}`, []string{admin}},
		{"404 ", "rules/delete", `{"name": "doors"}`, []string{admin}}, // so none of those has made it
		{"200 ", "rules/apply", "\ufeff" + rules, []string{admin}},
		{"200 ", "sites/revoke", `{"site": "jp/never"}`, []string{local}},
	} {
		if got := us.post(t, c.path, c.body, c.headers...); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gave %s, want %s", c.path, got, c.want)
		}
	}
	a.awaitOwnRules(t)
	if logged := string(sure(os.ReadFile(log))); !regexp.MustCompile(`has changed.*name=doors.*by="token \w+ \(noc\)"`).MatchString(logged) {
		t.Errorf("another node does not say who made the change:\n%s", logged)
	}

	for _, path := range []string{"query?metric=traffic&", "watch?metric=traffic&", "history?metric=traffic&since=1m&", "events?since=1m&",
		"ask?since=1m&", "explain?since=1m&", "sites?", "tree?metric=traffic&", "why?", "serves/list?", "rules/watch?"} {
		for _, zone := range []string{"", "/", "us", "jpn"} {
			us.expectHTTP(t, "403 is limited to the zone jp", "/api/v1/"+path+"zone="+zone, local)
		}
	}
	us.expectHTTP(t, "403 is limited to the zone jp", "/api/v1/status", local)
	us.expectHTTP(t, "403 is limited to the zone jp", "/api/v1/alerts", local)
	us.expectHTTP(t, `200 "site":"jp/a"`, "/api/v1/status?site=jp/a", local)
	us.expectHTTP(t, `200 "zone":"jp"`, "/api/v1/query?metric=traffic&zone=JP/", local)
	if got := us.post(t, "sites/relearn", "{}", local); !strings.HasPrefix(got, "403") {
		t.Error(got)
	}
	awaitAsked(t, o.client(us, api.WithToken(o.token(secret.Ask, "jp"))), "jp", 1)
}
