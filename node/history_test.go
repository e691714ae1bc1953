package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history"
)

// awaitPast asks for the root's traffic until the node finds what is wanted.
func (r *running) awaitPast(t *testing.T, request *treelinev1.HistoryRequest, wanted func(*treelinev1.HistoryResponse) bool) (response *treelinev1.HistoryResponse) {
	t.Helper()
	request.Metric = "traffic"
	until(t, func() (any, bool) {
		var err error
		response, err = r.History(t.Context(), request)
		return fmt.Sprintf("%v gives %v, %v", request, response, err), err == nil && wanted(response)
	})
	return response
}

func TestHistoryOutlivesItsKeepers(t *testing.T) {
	t.Parallel()
	roster, err := dht.NewRoster("a", "b", "c", "d")
	if err != nil {
		t.Fatal(err)
	}
	rank, folders := dht.NewShape(roster).Rank("traffic", dht.Root), map[dht.Site]string{}
	launch := func(site dht.Site, join *running) *running {
		if folders[site] == "" {
			folders[site] = t.TempDir()
		}
		config := configOf(t, site, join)
		config.Data, config.HistoryMB, config.Input = folders[site], 10, steady(t, 100)
		return start(t, config)
	}
	stop := func(r *running) {
		if err := r.stop(); err != nil {
			t.Fatal(err)
		}
	}

	// The last two in rank begin alone, and so are the keepers.
	host := launch(rank[2], nil)
	second := launch(rank[3], host)
	var given *treelinev1.Answer
	until(t, func() (any, bool) { // one that is copied
		given = second.await(t, "traffic", "/", 2)
		return given, given.GetTime().GetSeconds()%history.CopyStep == 0 && given.GetHost() == string(rank[2])
	})
	then := given.GetTime().AsTime().Format(time.RFC3339)
	isGiven := func(r *treelinev1.HistoryResponse) bool { return proto.Equal(r.GetPoints()[0].GetAnswer(), given) }
	second.awaitPast(t, &treelinev1.HistoryRequest{At: then}, isGiven)

	// Two that rank higher take over, and find what they never held. A new host may
	// answer the latest tick anew, so that must be a later one.
	second.awaitPast(t, &treelinev1.HistoryRequest{Since: then}, func(r *treelinev1.HistoryResponse) bool { return len(r.GetPoints()) > 2 })
	first := launch(rank[0], second)
	other := launch(rank[1], second)
	first.await(t, "traffic", "/", 4)
	other.awaitPast(t, &treelinev1.HistoryRequest{At: then}, isGiven)
	first.awaitPast(t, &treelinev1.HistoryRequest{Since: "5m", Points: 1000}, func(r *treelinev1.HistoryResponse) bool {
		return slices.ContainsFunc(r.GetPoints(), func(m *treelinev1.Moment) bool {
			a := m.GetAnswer()
			return a.GetHost() == string(rank[0]) && a.GetTime().GetSeconds() > given.GetTime().GetSeconds()+4
		})
	})

	// The copy stands in for the host, but a site's own history goes down with it.
	tick := given.GetTime().GetSeconds()
	hasCopy := func(r *running) bool {
		rows, _ := r.Parts().Keeper.Recall(&peerv1.RecallRequest{Metric: "traffic", Zone: "/", Since: tick, Until: tick, Step: 1})
		return len(rows) > 0 && proto.Equal(rows[0].GetAnswer(), given)
	}
	until(t, func() (any, bool) { return "no copy", slices.ContainsFunc([]*running{first, other, second}, hasCopy) })
	stop(host)
	stopped := time.Now()
	other.awaitPast(t, &treelinev1.HistoryRequest{At: then}, isGiven)
	own := &treelinev1.HistoryRequest{Zone: string(rank[2]), Since: then}
	other.awaitPast(t, own, func(r *treelinev1.HistoryResponse) bool { return len(r.GetPoints()) == 0 && r.GetUnheardSites() == 1 })

	// It comes back with its past, and a gap.
	until(t, func() (any, bool) {
		now := first.await(t, "traffic", "/", 4, string(rank[2])).GetTime().AsTime()
		return now, now.Sub(stopped) >= 3*time.Second
	})
	launch(rank[2], first)
	points := other.awaitPast(t, own, func(r *treelinev1.HistoryResponse) bool {
		return slices.ContainsFunc(r.GetPoints(), func(m *treelinev1.Moment) bool {
			return m.GetAfterGap() && m.GetAnswer().GetTime().AsTime().After(stopped)
		})
	}).GetPoints()
	wantBytes(t, points[0].GetAnswer(), 2*100)
	inGap := &treelinev1.HistoryRequest{Metric: "traffic", Zone: string(rank[2]), At: stopped.Add(2 * time.Second).Format(time.RFC3339)}
	if _, err := other.History(t.Context(), inGap); status.Code(err) != codes.NotFound || !strings.Contains(err.Error(), "Z or ") {
		t.Errorf("a time in the gap gives %v", err)
	}

	first.awaitHTTP(t, `200 "time":"`+then+`"`, "/api/v1/history?metric=traffic&at="+then)
	first.expectHTTP(t, "404 unknown metric", "/api/v1/history?metric=volume&since=1h")
	first.expectHTTP(t, "400 give how long ago", "/api/v1/history?metric=traffic&since=morning")
}

func TestNodeWithNoFolderKeepsNoHistory(t *testing.T) {
	t.Parallel()
	config := configOf(t, "a", nil)
	config.HistoryMB = 10
	n := start(t, config)
	n.await(t, "traffic", "/", 1)
	if response, err := n.History(t.Context(), &treelinev1.HistoryRequest{Metric: "traffic", Since: "1h"}); err != nil || len(response.GetPoints()) > 0 {
		t.Errorf("%v, %v", response, err)
	}
}

func TestHistoryFromBeforeAMaskShowsNoWholeAddress(t *testing.T) {
	t.Parallel()
	launch := func(site dht.Site, join *running) *running {
		config := configOf(t, site, join)
		config.Data, config.HistoryMB, config.Input = t.TempDir(), 10, steady(t, 100)
		return start(t, config)
	}
	keeper := launch("a", nil)
	asker := launch("b", keeper)
	var given *treelinev1.Answer
	until(t, func() (any, bool) {
		given = asker.await(t, "top_dst", "a", 1)
		return given, len(given.GetTop()) == 1
	})
	awaitThen := func(r *running, keys int) (past *treelinev1.Answer) {
		t.Helper()
		request := &treelinev1.HistoryRequest{Metric: "top_dst", Zone: "a", At: given.GetTime().AsTime().Format(time.RFC3339)}
		until(t, func() (any, bool) {
			response, err := r.History(t.Context(), request)
			if err != nil {
				return err, false
			}
			past = response.GetPoints()[0].GetAnswer()
			return past, proto.Equal(past.GetTime(), given.GetTime())
		})
		if len(past.GetTop()) != keys {
			t.Fatalf("want %d keys in %v", keys, past)
		}
		return past
	}
	awaitThen(asker, 1)

	// The keeper may not have heard of the mask when it is asked.
	asker.applySpecs(t, "{name: top_dst, value: bytes, key: dst_prefix}")
	if past := awaitThen(asker, 0); past.GetFloor() < given.GetTop()[0].GetHi() {
		t.Errorf("the floor of %v is under a key of %v", past, given)
	}

	if _, err := asker.DeleteMetric(t.Context(), &treelinev1.DeleteRequest{Name: "top_dst"}); err != nil {
		t.Fatal(err)
	}
	until(t, func() (any, bool) {
		answer, err := keeper.Query(t.Context(), &treelinev1.QueryRequest{Metric: "top_dst"})
		return answer, err == nil && answer.GetSpecHash() == given.GetSpecHash() && answer.GetCoverage().GetSites() == 2
	})
	awaitThen(asker, 1)
}
