package scrape

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/serve/internal/gateway"
)

// Limits on one scrape.
const (
	MaxAnswers  = 512 // metrics times zones
	MaxKeys     = 100 // of each keyed answer
	defaultKeys = 10
)

// choose reads which answers a URL asks for. By default they are all the metrics
// of the node's own site, which cost nothing between nodes and which no other
// node's scrape repeats.
func choose(r *http.Request, node *treelinev1.StatusResponse) ([]*treelinev1.QueryRequest, error) {
	parameters, err := gateway.Parameters(r)
	if err != nil {
		return nil, err
	}
	metrics, zones, keys := node.GetMetrics(), []string{node.GetSite()}, uint32(defaultKeys)
	for name, given := range parameters {
		switch name {
		case "metric":
			metrics = tidyMetrics(given)
		case "zone":
			zones, err = tidyZones(given)
		case "keys":
			keys, err = parseKeys(given[0])
		case "class":
		default:
			err = gateway.BadRequest("unknown parameter %.32q; /metrics takes metric, zone, keys and class", name)
		}
		if err != nil {
			return nil, err
		}
	}
	if count := len(metrics) * len(zones); count > MaxAnswers {
		return nil, gateway.BadRequest(
			"%d metrics in %d zones are over the %d answers of one scrape; name fewer with metric= and zone=",
			len(metrics), len(zones), MaxAnswers)
	}
	class := parameters.Get("class")
	var requests []*treelinev1.QueryRequest
	for _, zone := range zones {
		for _, metric := range metrics {
			requests = append(requests, &treelinev1.QueryRequest{Metric: metric, Zone: zone, Limit: keys, Class: class})
		}
	}
	return requests, nil
}

// tidyMetrics spells names as answers do, so that no series comes twice.
func tidyMetrics(given []string) []string {
	var names []string
	for _, text := range given {
		if name := spelling.Tidy(text); name != "" {
			names = append(names, name) // ToLower has made it valid UTF-8, as a label must be
		}
	}
	return unique(names)
}

func tidyZones(given []string) ([]string, error) {
	var names []string
	for _, text := range given {
		zone, err := dht.ParseZone(text)
		if err != nil {
			return nil, gateway.BadRequest("%v", err)
		}
		names = append(names, string(zone))
	}
	return unique(names), nil
}

func unique(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func parseKeys(text string) (uint32, error) {
	keys, err := strconv.ParseUint(text, 10, 32)
	if err != nil || keys < 1 || keys > MaxKeys {
		return 0, gateway.BadRequest("bad keys %.32q; give from 1 to %d", text, MaxKeys)
	}
	return uint32(keys), nil
}
