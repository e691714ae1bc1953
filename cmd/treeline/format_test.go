package main

import (
	"math"
	"strings"
	"testing"
)

func TestUnits(t *testing.T) {
	for _, c := range [][2]string{
		{humanBytes(999), "999 B"},
		{humanBytes(1000), "1.00 kB"},
		{humanBytes(99_960), "100 kB"},
		{humanBytes(999_600), "1.00 MB"},
		{humanBytes(math.MaxUint64), "18.4 EB"},
		{humanCount(999), "999"},
		{humanCount(1_234_567), "1,234,567"},
		{humanMillis(0.0421), "0.042 ms"},
		{humanMillis(1250.4), "1250 ms"},
		{humanPercent(0.011), "1.10%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTableAlignsStyledAndWideCells(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "")
	rows := newTable("SITE", "STATE", ">N")
	rows.add("長岡", stateStyle("congested").Render("congested"), "1")
	rows.add("tokyo", "normal", "200")
	var out strings.Builder
	want := "SITE   STATE        N\n長岡   congested    1\ntokyo  normal     200\n"
	if err := rows.print(&out); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, out.String())
	}
}
