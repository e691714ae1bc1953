package metric

import (
	"fmt"
	"math"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

const (
	// maxNumber bounds a recorded number, in its smallest unit.
	maxNumber = 1e13
	// MaxSum bounds the numbers of one second, so that a site's total over the longest window is under 2^63.
	MaxSum = 1e14
	// maxLabel leaves room in a key for a band's name.
	maxLabel = 128
)

// A Point is one input of a recorded metric: a number for each of its values.
type Point struct {
	Key     string
	Numbers []uint64
}

func validLabel(text string) bool { return len(text) <= maxLabel && aggregate.Printable(text) }

// Points checks what an application records, and converts it for a window.
func (m *Metric) Points(given []*treelinev1.Point) ([]Point, error) {
	switch {
	case !m.Recorded || m.Derived:
		input := either(m.Derived, "events", "traffic")
		return nil, fmt.Errorf("%s measures %s; record into a metric whose spec says input: record", m.Name, input)
	case len(given) > api.MaxPoints:
		return nil, fmt.Errorf("%d points are too many for one call; send at most %d", len(given), api.MaxPoints)
	}
	points, sum := make([]Point, len(given)), 0.0
	for i, p := range given {
		var err error
		if points[i], err = m.Point(p); err != nil {
			return nil, fmt.Errorf("point %d: %w", i+1, err)
		}
		for _, n := range points[i].Numbers {
			sum += float64(n)
		}
	}
	if sum > MaxSum {
		return nil, fmt.Errorf("the numbers add up to over %g; count in a larger unit", MaxSum/max(m.PerUnit, 1))
	}
	return points, nil
}

// Point is Points for one point of a recorded metric.
func (m *Metric) Point(given *treelinev1.Point) (Point, error) {
	p, values := Point{Key: given.GetKey()}, m.Written.GetValues()
	switch keyed := m.Kind == aggregate.Keyed; {
	case !keyed && p.Key != "":
		return p, fmt.Errorf("%s has no key; give only numbers", m.Name)
	case keyed && !validLabel(p.Key):
		return p, fmt.Errorf("%s counts by %s; give a key of 1 to %d bytes of printable text",
			m.Name, m.Written.GetKey(), maxLabel)
	case len(given.GetNumbers()) != len(values):
		return p, fmt.Errorf("%s takes one number for each of its values; give %s", m.Name, strings.Join(values, ", "))
	}
	perUnit := max(m.PerUnit, 1)
	for _, number := range given.GetNumbers() {
		scaled := math.Round(number * perUnit)
		switch {
		case number < 0 || !within(scaled, 0, maxNumber):
			return p, fmt.Errorf("%v is out of range; give from 0 to under %g", number, maxNumber/perUnit)
		case !m.takesSamples() && scaled != number:
			return p, fmt.Errorf("a %s adds whole numbers, and %v is not one; count in a smaller unit",
				m.Written.GetKind(), number)
		}
		p.Numbers = append(p.Numbers, uint64(scaled))
	}
	return p, nil
}
