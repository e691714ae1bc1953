package oracle

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A Verdict is how one answer's ranges did: its values, its listed keys and its floor.
type Verdict struct {
	Ranges int
	Misses []Miss
}

// A Miss is a range that does not hold the traffic.
type Miss struct {
	Name string // of the value or the key, or "floor"
	What string
	// Limit is the stated limit of the promise that explains the miss, if one does.
	Limit Limit
}

func (v *Verdict) miss(name, format string, args ...any) {
	v.Misses = append(v.Misses, Miss{Name: name, What: fmt.Sprintf(format, args...)})
}

func (h *hearing) compare(passed traffic) (v Verdict, err error) {
	spec := &h.specs[h.metric]
	least, most := passed.least.values(spec), passed.most.values(spec)
	for _, value := range h.answer.Values {
		if !value.Known {
			continue
		}
		if _, exists := most[value.Name]; !exists || h.answer.Sites == 0 {
			return Verdict{}, fmt.Errorf("it gives %s, which cannot be known", value.Name)
		}
		v.Ranges++
		if most[value.Name] < value.Lo || value.Hi < least[value.Name] {
			amount := between(least[value.Name], most[value.Name])
			v.miss(value.Name, "%s is %s, outside [%.10g, %.10g]", value.Name, amount, value.Lo, value.Hi)
		}
	}
	if spec.Kind == aggregate.Keyed && h.answer.Sites > 0 {
		h.compareKeys(&v, spec, &passed.least.Keys, &passed.most.Keys)
	}
	return v, nil
}

// compareKeys holds every key to its range, or else to the floor.
func (h *hearing) compareKeys(v *Verdict, spec *aggregate.Spec, least, most *workload.Tally) {
	a := h.answer
	// Keys under the floor and under every listed range need no name.
	light := a.Floor
	for _, k := range a.Top {
		if k.Lo > 0 {
			light = min(light, k.Lo-1)
		}
		light = min(light, k.Hi)
	}
	type amounts struct{ least, most uint64 }
	heavy := map[string]amounts{}
	for _, count := range most.Counts() {
		if count.Amount > light {
			heavy[spec.Key.Format(h.history.Name(count.Key))] = amounts{least.Get(count.Key), count.Amount}
		}
	}
	v.Ranges += len(a.Top) + 1
	for _, k := range a.Top {
		amount, found := heavy[k.Key]
		if !found && k.Lo > 0 {
			v.miss(k.Key, "key %s is under %v", k.Key, k.Range)
		} else if amount.most < k.Lo || k.Hi < amount.least {
			v.miss(k.Key, "key %s is %s, outside %v", k.Key, between(amount.least, amount.most), k.Range)
		}
		delete(heavy, k.Key)
	}
	var over []string
	for key, amount := range heavy {
		if amount.least > a.Floor {
			over = append(over, key)
		}
	}
	if len(over) == 0 {
		return
	}
	key := slices.MinFunc(over, func(a, b string) int {
		return cmp.Or(cmp.Compare(heavy[b].least, heavy[a].least), cmp.Compare(a, b))
	})
	amount := between(heavy[key].least, heavy[key].most)
	v.miss("floor", "key %s is %s, but is not listed over the floor of %d", key, amount, a.Floor)
}

func between[T uint64 | float64](least, most T) string {
	if least == most {
		return fmt.Sprintf("%.10g", float64(least))
	}
	return fmt.Sprintf("from %.10g to %.10g", float64(least), float64(most))
}
