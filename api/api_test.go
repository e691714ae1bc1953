package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/precision"
)

func ExampleClient_Watch() {
	client, err := api.Dial(api.DefaultAddress)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	for answer, err := range client.Watch(context.Background(), &treelinev1.QueryRequest{Metric: "traffic", Zone: "jp"}) {
		if err != nil {
			log.Print(err)
			return
		}
		if bytes := api.Value(answer, "bytes"); bytes != nil {
			fmt.Println(bytes.GetLo(), "to", bytes.GetHi(), "bytes at", answer.GetCoverage().GetSites(), "sites")
		}
	}
}

func TestJSON(t *testing.T) {
	keyed := &aggregate.Answer{
		Topic: aggregate.Topic{Metric: "top_dst", Zone: "jp"}, Tick: 1343903465, Window: time.Minute, Host: "jp/a", Sites: 1, Expected: 1,
		Values: []aggregate.Value{{Name: "bytes", Known: true, Lo: 99e13, Hi: 1e15}}, Keyed: true, Floor: 5,
		Top: []aggregate.KeyRange{{Key: "a", Range: precision.Range{Lo: 30, Hi: 31}}, {Key: "b", Range: precision.Range{Lo: 20, Hi: 21}}},
	}
	unknown := &aggregate.Answer{Topic: keyed.Topic, Tick: keyed.Tick, Keyed: true, Values: []aggregate.Value{{Name: "bytes"}}}
	for want, message := range map[string]proto.Message{
		`{"metric":"top_dst","zone":"jp","time":"2012-08-02T10:31:05Z","window_s":60,"host":"jp/a",`:                      api.EncodeAnswer(keyed, 0),
		`"values":{"bytes":{"lo":990000000000000,"hi":1000000000000000}},"top":[{"key":"a","lo":30,"hi":31}],"floor":21,`: api.EncodeAnswer(keyed, 1),
		`"host":null,"coverage":{"sites":0,"expected":0,"warming":0,"missing":[]`:                                         api.EncodeAnswer(unknown, 0),
		`"values":{"bytes":null},"top":[],"floor":null,`:                                                                  api.EncodeAnswer(unknown, 0),
		`{"name":"rtt","value":0,"baseline":null,"samples":7,"raised":false,`:                                             &treelinev1.Sign{Name: "rtt", Value: new(0.0), Samples: 7},
	} {
		if got, err := json.Marshal(api.JSON(message)); !strings.Contains(string(got), want) {
			t.Errorf("got %s, %v; want it to hold %s", got, err, want)
		}
	}
}

func TestUnreachableNodeGetsOneLine(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	client, _ := api.Dial(listener.Addr().String())
	defer client.Close()
	_, err = client.Sites(t.Context(), &treelinev1.SitesRequest{})
	if want := "no node answers at " + listener.Addr().String(); status.Code(err) != codes.Unavailable || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}
