package cli

import (
	"fmt"
	"testing"
)

func TestAreasAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"auto": "false 0 0", " VLAN ": "true 0 0", "22": "false 22 48", "/22, /44": "false 22 44", "20 40": "false 20 40",
		"32": "refused", "24,64": "refused", "0": "refused", "none": "refused", "cells.csv": "refused",
	} {
		areas, err := parseAreas(typed)
		got := fmt.Sprint(areas.VLAN, areas.IPv4, areas.IPv6)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", typed, got, want)
		}
	}
}
