package node_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// crowd has sixty sessions a second from three /24s of ten clients. From the twelfth second on, those of 10.0.0.0/24 are slow.
func crowd() []byte {
	var c packettest.Capture
	for i := range 5000 {
		at, rtt, area := time.Duration(i)*time.Second/60, 20*time.Millisecond, byte(i%3)
		if area == 0 && at > 12*time.Second {
			rtt *= 20
		}
		c.AddDownload(packettest.Download{
			At: at, RTT: rtt, Segments: 1, Server: netip.MustParseAddrPort("198.51.100.1:443"),
			Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, area, byte(1 + i/3%10)}), uint16(10_000+i)),
		})
	}
	c.Sort()
	return c.Pcap()
}

func TestAnyNodeSaysWhyAndNamesClientsOnlyToThoseWhoMayAsk(t *testing.T) {
	t.Parallel()
	secretFile := filepath.Join(t.TempDir(), "secret")
	ring, err := secret.Create(secretFile)
	if err != nil {
		t.Fatal(err)
	}
	capture, config := crowd(), configOf(t, "jp/quiet", nil)
	config.SecretFile = secretFile
	asked := start(t, config)
	config = configOf(t, "jp/busy", asked)
	config.SecretFile, config.Input = secretFile, open(t, capture)
	start(t, config)
	clientWith := func(roles secret.Roles) *api.Client {
		path := filepath.Join(t.TempDir(), "token")
		token, err := ring.NewToken(time.Now().Add(time.Hour), "critical", roles)
		if err := errors.Join(err, os.WriteFile(path, []byte(token.Reveal()), 0o600)); err != nil {
			t.Fatal(err)
		}
		client, err := api.Dial(asked.Address().String(), api.WithTokenFile(path))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	reader, asker := clientWith(0), clientWith(secret.Ask)
	await := func(client *api.Client, zone, area string, holds func(*treelinev1.WhyResponse) bool) {
		t.Helper()
		until(t, func() (any, bool) {
			response, err := client.Why(t.Context(), &treelinev1.WhyRequest{Zone: zone, Area: area})
			return []any{response, err}, err == nil && len(response.GetVerdicts()) > 0 && holds(response)
		})
	}
	isSlowArea := func(v *treelinev1.Verdict) bool {
		return v.GetSite() == "jp/busy" && v.GetArea() == "10.0.0.0/24" && v.GetCongestion().GetState() == "congested"
	}

	await(reader, "", "", func(r *treelinev1.WhyResponse) bool {
		c := r.GetCoverage()
		whole := c.GetSites() == 1 && c.GetExpected() == 1 && slices.Equal(c.GetUnjudgedSites(), []string{"jp/quiet"})
		return whole && slices.ContainsFunc(r.GetVerdicts(), isSlowArea)
	})
	await(asker, "JP/Busy", "10.0.0.4", func(r *treelinev1.WhyResponse) bool {
		v := r.GetVerdicts()[0]
		return isSlowArea(v) && len(v.GetSufferers()) > 0 && strings.HasPrefix(v.GetSufferers()[0].GetClient(), "10.0.0.") &&
			len(v.GetFillers()) > 0 && v.GetCongestion().GetSigns()[0].GetMultiple() > 3
	})
	await(reader, "jp/busy", "10.0.0.0/24", func(r *treelinev1.WhyResponse) bool {
		v := r.GetVerdicts()[0]
		return isSlowArea(v) && r.GetWithheld() && len(v.GetSufferers())+len(v.GetFillers()) == 0
	})
	until(t, func() (any, bool) {
		_, err := reader.Why(t.Context(), &treelinev1.WhyRequest{Zone: "jp/busy", Area: "harbour"})
		return err, status.Code(err) == codes.NotFound && strings.Contains(err.Error(), "by base station, or else /24")
	})
	until(t, func() (any, bool) {
		r, _ := reader.Sites(t.Context(), &treelinev1.SitesRequest{Zone: "jp/quiet", Metric: "congested_sites"})
		return r, len(r.GetSites()) == 1 && r.GetSites()[0].GetState() == "unjudged" &&
			strings.Contains(r.GetSites()[0].GetProblem(), "too little traffic")
	})
	until(t, func() (any, bool) {
		r, _ := reader.Tree(t.Context(), &treelinev1.TreeRequest{Metric: "congested_sites"})
		return r, len(r.GetVertices()) > 0 && r.GetVertices()[0].GetUnjudged() == 1 && r.GetVertices()[0].GetDormant() == 0
	})
}

// The first release wrote this store after twelve seconds of traffic, and showed a baseline of 40.8 ms.
func TestTheFirstReleasesBaselinesCountUntilRelearnt(t *testing.T) {
	t.Parallel()
	packed, err := os.ReadFile("testdata/store1.db.gz")
	if err != nil {
		t.Fatal(err)
	}
	unpacking, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	config := configOf(t, "jp/a", nil)
	config.Data, config.Input = t.TempDir(), nil
	file, err := io.ReadAll(unpacking)
	if err := errors.Join(err, os.WriteFile(filepath.Join(config.Data, "node.db"), file, 0o600)); err != nil {
		t.Fatal(err)
	}
	for run, want := range []float64{40.8, 40.8, 0} {
		n := start(t, config)
		until(t, func() (any, bool) {
			signs := n.status(t).GetCongestion().GetSigns()
			return signs, len(signs) > 0 && math.Abs(signs[0].GetBaseline()-want) < 0.1 && (signs[2].Baseline != nil) == (want > 0)
		})
		if run == 1 {
			_, err = n.Relearn(t.Context(), &treelinev1.RelearnRequest{})
		}
		if err := errors.Join(err, n.stop()); err != nil {
			t.Fatal(err)
		}
	}
}
