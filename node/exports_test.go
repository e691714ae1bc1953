package node_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

func TestASiteFedByExports(t *testing.T) {
	t.Parallel()
	in, err := input.OpenExports(anyPort, nil, netflow.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	router, err := net.Dial("udp", in.Exports().Address().String())
	if err != nil {
		t.Fatal(err)
	}
	defer router.Close()
	config := configOf(t, "east/a", nil)
	config.Input = in
	site := start(t, config)

	// exportUntil sends the datagram at each tick, until the site's traffic and input are as wanted.
	exportUntil := func(datagram []byte, problem string, wanted func(*treelinev1.Answer) bool) *treelinev1.Answer {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for answer, err := range site.Watch(ctx, &treelinev1.QueryRequest{Metric: "traffic"}) {
			if err != nil {
				t.Fatal(err)
			}
			status, err := site.Status(ctx, &treelinev1.StatusRequest{})
			if err == nil && wanted(answer) && strings.Contains(status.GetInput().GetProblem(), problem) {
				return answer
			}
			if _, err := router.Write(datagram); err != nil {
				t.Fatal(err)
			}
		}
		return nil
	}
	missing := func(a *treelinev1.Answer) bool {
		return a.GetCoverage().GetSites() == 0 && api.Value(a, "bytes") == nil
	}
	stream, record := x.Stream{Version: 9}, x.Flow(1000, 2, x.Number(48, 1))
	exportUntil(stream.Message(x.Data(256, record)), "templates", missing)
	exportUntil(stream.Whole(256, record), "--sampling-rate", missing)

	template, rate := stream.Options(300, x.Number(1, 0), x.Number(48, 1), x.Number(50, 100))
	whole := stream.Message(template, rate, x.Data(256, record))
	answer := exportUntil(whole, "", func(a *treelinev1.Answer) bool { return !missing(a) })
	// With no sample at all, it would reach to 7.6 samples of 1,500 bytes.
	if bytes := api.Value(answer, "bytes"); bytes.GetLo() != 0 || bytes.GetHi() < 7.6*1500*100 {
		t.Errorf("so few samples give %v", bytes)
	}
	if c := answer.GetCoverage(); c.GetDroppedPackets() != 0 || answer.GetConfidence() != 0.999 {
		t.Errorf("the site is back with %v", answer)
	}
	answer = exportUntil(whole, "", func(a *treelinev1.Answer) bool { return a.GetCoverage().GetSampled() == 1 })
	if api.Value(answer, "sessions") != nil {
		t.Errorf("got %v", answer)
	}
	// An answer for another tick than the traffic's could be from when the site was blind.
	wantSites := map[string]uint32{"rtt": 0, "fin_no_ack": 0, "retransmits": 0, "congested_sites": 0, "top_ports": 1}
	exportUntil(whole, "", func(traffic *treelinev1.Answer) bool {
		for metric, sites := range wantSites {
			a, err := site.Query(t.Context(), &treelinev1.QueryRequest{Metric: metric})
			if err != nil {
				t.Fatal(err)
			}
			if missing(traffic) || !a.GetTime().AsTime().Equal(traffic.GetTime().AsTime()) {
				continue
			}
			if a.GetCoverage().GetSites() != sites || sites == 1 && a.GetTop()[0].GetKey() != "tcp/443" {
				t.Errorf("%s: got %v", metric, a)
			}
			delete(wantSites, metric)
		}
		return len(wantSites) == 0
	})
	exportUntil(stream.Message(x.Data(256, record), x.Data(257, record)), "without their template", missing)
	exportUntil([]byte("not an export"), "no export", missing)
}
