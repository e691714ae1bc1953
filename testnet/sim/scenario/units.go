package scenario

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Figures that a file gives with a unit.
type (
	// A Duration is written like 90s, 2m or 250ms.
	Duration time.Duration
	// A Share is written like 30% or 0.3.
	Share float64
	// A Size is bytes, written like 200 kB.
	Size float64
	// A Speed is bytes a second, written like 1 MB/s.
	Speed float64
	// A Bandwidth is bits a second, written like 10 Mbit/s.
	Bandwidth float64
)

// Seconds rounds down.
func (d Duration) Seconds() int { return int(time.Duration(d) / time.Second) }

func (d Duration) String() string { return time.Duration(d).String() }

// UnmarshalYAML reads a duration.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	parsed, err := time.ParseDuration(strings.ReplaceAll(node.Value, " ", ""))
	if err != nil {
		return unreadable(node, "duration", "90s, 2m or 250ms")
	}
	*d = Duration(parsed)
	return nil
}

// UnmarshalYAML reads a share.
func (s *Share) UnmarshalYAML(node *yaml.Node) error {
	share, ok := parseShare(node.Value)
	if !ok {
		return unreadable(node, "share from 0% to 100%", "30% or 0.3")
	}
	*s = Share(share)
	return nil
}

func parseShare(text string) (float64, bool) {
	number, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		share /= 100
	}
	return share, err == nil && 0 <= share && share <= 1
}

// UnmarshalYAML reads a size.
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	return quantity((*float64)(s), node, "size", "200 kB", "b")
}

// UnmarshalYAML reads a speed.
func (s *Speed) UnmarshalYAML(node *yaml.Node) error {
	return quantity((*float64)(s), node, "speed in bytes", "1 MB/s", "b/s")
}

// UnmarshalYAML reads a bandwidth. It refuses Mb/s, which in any letter case could be bytes.
func (b *Bandwidth) UnmarshalYAML(node *yaml.Node) error {
	return quantity((*float64)(b), node, "bandwidth in bits", "10 Mbit/s", "bit/s", "bps")
}

// quantity reads a number, a decimal prefix and one of the units.
func quantity(into *float64, node *yaml.Node, what, example string, units ...string) error {
	for _, unit := range units {
		for power, prefix := range []string{"", "k", "m", "g", "t"} {
			number, found := strings.CutSuffix(node.Value, prefix+unit)
			if value, err := strconv.ParseFloat(strings.TrimSpace(number), 64); found && err == nil {
				*into = value * math.Pow10(3*power)
				return nil
			}
		}
	}
	return unreadable(node, what, example)
}

func unreadable(node *yaml.Node, what, example string) error {
	return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: %q is no %s; write it like %s", node.Line, node.Value, what, example)}}
}
