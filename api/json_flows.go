package api

import "github.com/treeline-net/treeline/api/treelinev1"

// askResponseJSON gives an answer bare, so that one without progress is all that a response holds.
func askResponseJSON(r *treelinev1.AskResponse) any {
	if r.GetAnswer() != nil {
		return flowAnswerJSON(r.GetAnswer())
	}
	return object{{"progress", JSON(r.GetProgress())}}
}

// flowAnswerJSON has the names of an Answer's JSON, wherever they mean the same.
func flowAnswerJSON(a *treelinev1.FlowAnswer) any {
	var certain *bool
	if a.Confidence != nil {
		certain = new(a.GetConfidence() == 1 && a.GetCoverage().GetLagS() == 0)
	}
	name, total := a.GetValue(), a.GetTotal()
	var rates object
	if a.GetRateUnit() != "" {
		var rate any
		if r := total.GetWhole().GetRate(); r != nil {
			rate = append(messageJSON(r), member{"unit", a.GetRateUnit()})
		}
		rates = object{{name, rate}}
	}
	top := make([]object, len(a.GetTop()))
	for i, row := range a.GetTop() {
		top[i] = rowJSON(row)
	}
	fields := object{
		{"value", name}, {"by", append([]string{}, a.GetBy()...)}, {"where", a.GetWhere()}, {"zone", a.Zone},
		{"mask", a.Mask},
		{"since", JSON(a.GetSince())}, {"until", JSON(a.GetUntil())},
		{"coverage", JSON(a.GetCoverage())}, {"certain", certain}, {"confidence", a.Confidence},
		{"wide_by", append([]string{}, a.GetWideBy()...)}, {"overlapping", append([]string{}, a.GetOverlapping()...)},
		{"units", object{{name, a.GetUnit()}}}, {"rates", rates},
		{"values", object{{name, rangeJSON(total.GetWhole().GetRange())}}},
		{"top", top}, {"ranked_by", a.GetRankedBy()}, {"floor", a.Floor},
	}
	if a.GetStepS() == 0 {
		return fields
	}
	steps := make([]any, len(a.GetSteps()))
	for i, step := range a.GetSteps() {
		steps[i] = JSON(step)
	}
	fields = append(fields, member{"step_s", a.GetStepS()}, member{"steps", steps})
	return append(fields, seriesJSON(total)...)
}

func rowJSON(row *treelinev1.Row) object {
	fields := object{{"keys", row.GetKeys()}, {"where", row.GetWhere()}}
	if row.GetWhole().GetRange() == nil {
		fields = append(fields, member{"lo", nil}, member{"hi", nil})
	} else {
		fields = append(fields, figureJSON(row.GetWhole())...)
	}
	if row.GetCount() != nil {
		fields = append(fields, member{"count", JSON(row.GetCount())})
	}
	if len(row.GetSeries()) > 0 {
		fields = append(fields, seriesJSON(row)...)
	}
	return fields
}

func seriesJSON(row *treelinev1.Row) object {
	points := make([]any, len(row.GetSeries()))
	for i, figure := range row.GetSeries() {
		if figure.GetRange() != nil {
			points[i] = figureJSON(figure)
		}
	}
	return object{{"series", points}, {"peak", rangeJSON(row.GetPeak())}, {"p95", rangeJSON(row.GetP95())}}
}

func figureJSON(f *treelinev1.Figure) object {
	fields := messageJSON(f.GetRange())
	if f.GetRate() != nil {
		fields = append(fields, member{"rate", JSON(f.GetRate())})
	}
	return fields
}

func rangeJSON(r *treelinev1.Range) any {
	if r == nil {
		return nil
	}
	return JSON(r)
}
