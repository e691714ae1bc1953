package testnetcmd

import (
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/testnet/demo"
)

type sceneJSON struct {
	Time     time.Time          `json:"time"`
	ElapsedS float64            `json:"elapsed_s"`
	Story    string             `json:"story"`
	Node     string             `json:"node"`
	Page     string             `json:"page"`
	Sites    map[string]any     `json:"sites"`
	Coverage map[string]any     `json:"coverage"`
	Values   []comparisonJSON   `json:"values"`
	Hitters  []placedHitterJSON `json:"hitters"`
	Events   []any              `json:"events"`
	Partial  bool               `json:"events_partial"`
	Areas    []areaJSON         `json:"areas"`
	Flood    any                `json:"flood"`
	Audit    struct {
		Checked    uint64           `json:"checked"`
		Outside    uint64           `json:"outside"`
		Unchecked  uint64           `json:"unchecked_answers"`
		Violations []comparisonJSON `json:"violations"`
	} `json:"audit"`
	Bytes struct {
		Sent    uint64 `json:"sent"`
		Gossip  uint64 `json:"gossip"`
		Central uint64 `json:"central"`
		Flows   uint64 `json:"flows"`
	} `json:"bytes"`
}

type areaJSON struct {
	Site  string `json:"site"`
	Name  string `json:"area"`
	State string `json:"state"`
}

type comparisonJSON struct {
	Metric string    `json:"metric"`
	Time   time.Time `json:"time"`
	Name   string    `json:"name"`
	Lo     float64   `json:"lo"`
	Hi     float64   `json:"hi"`
	Exact  float64   `json:"exact"`
}

type placedHitterJSON struct {
	comparisonJSON
	BestPlace *int    `json:"best_place"`
	BestSite  *string `json:"best_site"`
}

func newSceneJSON(s *demo.Scene) *sceneJSON {
	j := &sceneJSON{
		Time: s.Time, ElapsedS: s.Elapsed.Seconds(), Story: s.Story, Node: s.Address, Page: s.Page,
		Sites: map[string]any{}, Coverage: map[string]any{}, Values: []comparisonJSON{}, Hitters: []placedHitterJSON{},
		Events: []any{}, Partial: s.EventsArePartial, Areas: []areaJSON{},
	}
	for _, area := range s.Areas() {
		j.Areas = append(j.Areas, areaJSON(area))
	}
	if s.Flood != nil {
		j.Flood = api.JSON(s.Flood)
	}
	for _, site := range s.Sites {
		j.Sites[site.GetSite()] = api.JSON(site.GetCongestion())
	}
	for metric, answer := range s.Answers {
		j.Coverage[metric] = api.JSON(answer.GetCoverage())
	}
	for _, shown := range shownValues {
		if c, ok := s.Answers[shown.metric].Find(shown.name); ok {
			j.Values = append(j.Values, comparisonJSON(c))
		}
	}
	for _, h := range s.Hitters {
		hitter := placedHitterJSON{comparisonJSON: comparisonJSON(h.Comparison)}
		if h.Place > 0 {
			hitter.BestPlace, hitter.BestSite = &h.Place, &h.Site
		}
		j.Hitters = append(j.Hitters, hitter)
	}
	for _, event := range s.Events {
		j.Events = append(j.Events, api.JSON(event))
	}
	j.Audit.Checked, j.Audit.Outside, j.Audit.Unchecked = s.Audit.Checked, s.Audit.Outside, s.Audit.Unchecked
	j.Audit.Violations = []comparisonJSON{}
	for _, c := range s.Audit.Violations {
		j.Audit.Violations = append(j.Audit.Violations, comparisonJSON(c))
	}
	cost := s.Cost()
	j.Bytes.Sent, j.Bytes.Gossip, j.Bytes.Central, j.Bytes.Flows = cost.Sent(), cost.Gossip, cost.Central(), cost.Flows
	return j
}
