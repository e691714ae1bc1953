package show

import (
	"math"
	"strings"
	"testing"
)

func TestUnits(t *testing.T) {
	for _, c := range [][2]string{
		{Bytes(999), "999 B"},
		{Bytes(1000), "1.00 kB"},
		{Bytes(99_960), "100 kB"},
		{Bytes(999_600), "1.00 MB"},
		{Bytes(math.MaxUint64), "18.4 EB"},
		{Count(999), "999"},
		{Count(1_234_567), "1,234,567"},
		{Millis(0.0421), "0.042 ms"},
		{Millis(1250.4), "1250 ms"},
		{Percent(0.011), "1.10%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTableAlignsStyledAndWideCells(t *testing.T) {
	t.Setenv("CLICOLOR_FORCE", "")
	rows := NewTable("SITE", "STATE", ">N")
	rows.Add("長岡", StateStyle("congested").Render("congested"), "1")
	rows.Add("tokyo", "normal", "200")
	var out strings.Builder
	want := "SITE   STATE        N\n長岡   congested    1\ntokyo  normal     200\n"
	if err := rows.Print(&out); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, out.String())
	}
}
