package node_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
)

var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}

// request makes a GET with headers like "Origin: null". The caller closes the body.
func request(t *testing.T, url string, headers ...string) *http.Response {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	response, err := httpClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func (r *running) url(path string) string { return fmt.Sprint("http://", r.HTTPAddress(), path) }

// expectHTTP wants a status, and then a part of the body: "200 ok".
func (r *running) expectHTTP(t *testing.T, want, path string, headers ...string) {
	t.Helper()
	if seen, matches := r.tryHTTP(t, want, path, headers...); !matches {
		t.Error(seen)
	}
}

// awaitHTTP is expectHTTP for what holds only at a tick that no site has missed.
func (r *running) awaitHTTP(t *testing.T, want, path string) {
	t.Helper()
	until(t, func() (any, bool) { return r.tryHTTP(t, want, path) })
}

func (r *running) tryHTTP(t *testing.T, want, path string, headers ...string) (seen string, matches bool) {
	t.Helper()
	response := request(t, r.url(path), headers...)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	code, part, _ := strings.Cut(want, " ")
	seen = fmt.Sprintf("%s with %q: got %d %.300s, want %s", path, headers, response.StatusCode, body, want)
	return seen, fmt.Sprint(response.StatusCode) == code && strings.Contains(string(body), part)
}

func TestHTTPGivesWhatTheCommandsPrint(t *testing.T) {
	t.Parallel()
	config := configOf(t, "jp/a", nil)
	config.Input = steady(t, 1000)
	n := start(t, config)
	n.await(t, "top_dst", "jp", 1)

	response := request(t, n.url("/api/v1/watch?metric=top_dst&zone=JP"))
	defer response.Body.Close()
	lines, compared := bufio.NewScanner(response.Body), 0
	var line struct{ Time time.Time }
	for answer, err := range n.Watch(aMinute(t), &treelinev1.QueryRequest{Metric: "top_dst", Zone: "jp"}) {
		for err == nil && line.Time.Before(answer.GetTime().AsTime()) {
			lines.Scan()
			err = json.Unmarshal(lines.Bytes(), &line)
		}
		if err != nil {
			t.Fatal(err)
		}
		if !line.Time.Equal(answer.GetTime().AsTime()) {
			continue
		}
		if want, _ := json.Marshal(api.JSON(answer)); lines.Text() != string(want) {
			t.Errorf("got  %s\nwant %s", lines.Text(), want)
		}
		if compared++; compared == 2 {
			break
		}
	}
	n.awaitHTTP(t, `200 "top":[{"key":"198.51.100.1"`, "/api/v1/query?metric=top_dst")
	n.expectHTTP(t, `200 "sites":[{"site":"jp/a"`, "/api/v1/sites")
	n.expectHTTP(t, `200 {"vertex":"jp/a","parent":"jp"`, "/api/v1/tree?metric=rtt")
	n.expectHTTP(t, `200 {"site":"jp/a"`, "/api/v1/status")
	n.expectHTTP(t, `404 unknown metric "nothing"`, "/api/v1/watch?metric=nothing")
	n.expectHTTP(t, `200 "derives":["SiteCongested"`, "/api/v1/rules/list")
	n.expectHTTP(t, `404 did you mean "Flood"`, "/api/v1/rules/watch?types=Flod")
}

func TestOtherSitesCannotUseABrowser(t *testing.T) {
	t.Parallel()
	n := start(t, configOf(t, "a", nil))
	for _, path := range []string{"/api/v1/status", "/metrics?metric="} {
		for _, header := range []string{"Origin: " + n.url(""), "Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none", "Host: LocalHost:80", "Host: [::1]"} {
			n.expectHTTP(t, "200", path, header)
		}
		for _, header := range []string{"Origin: http://other.example", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site"} {
			n.expectHTTP(t, "403 another web site", path, header)
		}
		for _, header := range []string{"Host: other.example", "Host: localhost.other.example:7402", "Host: 0.0.0.0:7402"} {
			n.expectHTTP(t, "403 only as localhost", path, header)
		}
	}
	n.expectHTTP(t, "200 <title>Treeline", "/", "Sec-Fetch-Site: cross-site") // a shared link
}

func TestASecretGuardsHTTPOnLoopbackToo(t *testing.T) {
	t.Parallel()
	config := configOf(t, "a", nil)
	config.SecretFile = filepath.Join(t.TempDir(), "secret")
	ring, err := secret.Create(config.SecretFile)
	if err != nil {
		t.Fatal(err)
	}
	token, err := ring.NewToken(time.Now().Add(time.Hour), "bulk")
	if err != nil {
		t.Fatal(err)
	}
	n, bearer := start(t, config), "Authorization: Bearer "+token.Reveal()
	for _, path := range []string{"/healthz", "/", "/main.js"} {
		n.expectHTTP(t, "200", path)
	}
	for _, path := range []string{
		"/metrics", "/api/v1/status", "/api/v1/sites", "/api/v1/query?metric=rtt", "/api/v1/tree?metric=rtt", "/api/v1/watch?metric=rtt",
		"/api/v1/rules/list", "/api/v1/rules/watch",
	} {
		n.expectHTTP(t, "401 this cluster has a secret", path)
	}
	for _, path := range []string{"/metrics", "/api/v1/query", "/api/v1/watch"} {
		n.expectHTTP(t, "403 at most the class bulk", path+"?metric=traffic&class=critical", bearer)
	}
	n.expectHTTP(t, `200 "metric":"traffic"`, "/api/v1/query?metric=traffic", bearer, "Host: proxy.example")
	// That query, and the refused scrape's calls for the status, the alerts and the rules.
	n.expectHTTP(t, `200 treeline_queries_total{class="bulk",outcome="served"} 4`+"\n", "/metrics?metric=", bearer)

	response := request(t, n.url("/api/v1/watch?metric=traffic"), bearer)
	defer response.Body.Close()
	admin, err := api.Dial(n.Address().String(), api.WithSecretFile(config.SecretFile))
	if err != nil {
		t.Fatal(err)
	}
	defer admin.Close()
	if _, err := admin.Revoke(t.Context(), &treelinev1.RevokeRequest{Id: token.ID}); err != nil {
		t.Fatal(err)
	}
	if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), "\n"+`{"error":"token `+token.ID+" is revoked") {
		t.Errorf("got %v, after %s", err, body)
	}
}
