package query

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// ParseTopic tidies a metric and zone as a person typed them.
func ParseTopic(metric, zone string) (aggregate.Topic, error) {
	vertex, err := ParseZone(zone)
	return aggregate.Topic{Metric: spelling.Tidy(metric), Zone: vertex}, err
}

// ParseZone tidies a zone or site as a person typed it.
func ParseZone(text string) (dht.Vertex, error) {
	zone, err := dht.ParseZone(text)
	if err != nil {
		return "", status.Error(codes.InvalidArgument, err.Error())
	}
	return zone, nil
}

// CheckTopic fails if the node knows no such metric, or no such zone.
func CheckTopic(known *overlay.Snapshot, topic aggregate.Topic) error {
	if known.Spec(topic.Metric) != nil {
		return checkZone(known, topic.Zone)
	}
	var names []string
	for _, spec := range known.Specs {
		names = append(names, spec.Name)
	}
	return status.Errorf(codes.NotFound,
		"unknown metric %.64q; the metrics are %s", topic.Metric, strings.Join(names, ", "))
}

func checkZone(known *overlay.Snapshot, zone dht.Vertex) error {
	if known.View.Has(zone) {
		return nil
	}
	const mostNamed = 8
	zones := api.Strings[string](known.View.Zones())
	if len(zones) > mostNamed {
		zones = append(zones[:mostNamed], "...")
	}
	return status.Errorf(codes.NotFound,
		`unknown zone or site %q; the zones are %s, and "treeline sites" lists the sites`, zone, strings.Join(zones, ", "))
}
