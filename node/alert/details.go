package alert

import (
	"encoding/json"
	"strings"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident"
)

// details are what a notice says beyond the judge's evidence.
type details struct {
	Incident    *string       `json:"incident"`
	Explanation *string       `json:"explanation"`
	Link        *string       `json:"link"`
	Lost        []string      `json:"lost"`
	Flood       *floodDetails `json:"flood,omitempty"`
}

type floodDetails struct {
	Target    string  `json:"target"`
	Direction *string `json:"direction"`
	Vector    *string `json:"vector"`
	Where     string  `json:"where"`
	Blackhole *string `json:"blackhole"`
	Filters   []any   `json:"filters"`
}

// detailsOf takes a notice's incident, which may be nil, and the sites that its metric lacks now.
func detailsOf(i *incident.Incident, missing dht.Set) details {
	d := details{Lost: append([]string{}, api.Strings[string](missing)...)}
	if i == nil {
		return d
	}
	d.Incident, d.Explanation = &i.Id, i.Explanation
	if !strings.HasPrefix(i.GetLink(), "#") {
		d.Link = &i.Link
	}
	if i.GetOn() == incident.Coverage { // which a resolved notice names too
		d.Lost = d.Lost[:0]
		for _, site := range i.GetSites() {
			d.Lost = append(d.Lost, site.GetName())
		}
	}
	if i.Target != nil {
		d.Flood = &floodDetails{i.GetTarget(), i.Direction, i.Vector, i.GetWhere(), i.Blackhole, []any{}}
		for _, filter := range i.GetFilters() {
			d.Flood.Filters = append(d.Flood.Filters, api.JSON(filter))
		}
	}
	return d
}

// annotate leaves out what is not known. A flood's filters are JSON, as an annotation is text.
func (d details) annotate(annotations map[string]string) {
	texts := map[string]*string{
		"incident": d.Incident, "explanation": d.Explanation, "link": d.Link, "lost": new(strings.Join(d.Lost, ",")),
	}
	if f := d.Flood; f != nil {
		texts["target"], texts["direction"], texts["vector"] = &f.Target, f.Direction, f.Vector
		texts["where"], texts["blackhole"] = &f.Where, f.Blackhole
		filters, _ := json.Marshal(f.Filters) // they hold only text and whole numbers
		texts["filters"] = new(string(filters))
	}
	for name, text := range texts {
		if text != nil && *text != "" {
			annotations[name] = *text
		}
	}
}
