package mask_test

import (
	"testing"

	"github.com/treeline-net/treeline/node/config/mask"
)

func TestParse(t *testing.T) {
	for typed, want := range map[string]string{
		"24": "/24,/48", "/24": "/24,/48", "20,56": "/20,/56", " /20 , /56\r\n": "/20,/56", "20 56": "/20,/56",
		"None": "none", "32,128": "none", "32,64": "/32,/64",
		"": "", "33": "", "48,24": "", "24,129": "", "24,48,1": "", "-1": "", "255.255.255.0": "", "24,": "",
	} {
		got, err := mask.Parse(typed)
		if (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q: got %v, %v, want %q", typed, got, err, want)
		}
	}
}

func TestTextLosesJustWhatIsFiner(t *testing.T) {
	m := mask.Keeping(24, 48)
	for text, want := range map[string]string{
		"192.0.2.7":                    "192.0.2.0/24",
		"192.0.2.0":                    "192.0.2.0/24",
		"192.0.2.128/25":               "192.0.2.0/24",
		"192.0.2.7/24":                 "192.0.2.0/24",
		"::ffff:192.0.2.7":             "192.0.2.0/24",
		"from=192.0.2.7:80, twice":     "from=192.0.2.0/24:80, twice",
		"it was 192.0.2.7.":            "it was 192.0.2.0/24.",
		"2001:DB8:1:2::7":              "2001:db8:1::/48",
		"2001:db8:1:2::/64 | tcp/443":  "2001:db8:1::/48 | tcp/443",
		"[2001:db8:1:2::7]:443":        "[2001:db8:1::/48]:443",
		"[2001:db8:1:2::/64]:443":      "[2001:db8:1::/48]:443",
		"tcp 192.0.2.128/25:5 > x":     "tcp 192.0.2.0/24:5 > x",
		"192.0.2.0/24 10.0.0.0/8 ::/0": "", "[2001:db8:1::/48]:443": "", "21:07:05 1.5 jp/a AS64500 udp/53": "",
	} {
		finer := want != ""
		if !finer {
			want = text
		}
		if got := m.Text(text); got != want || (m.CheckText(text) != nil) != finer || m.CheckText(got) != nil {
			t.Errorf("%q: got %q and %v, want %q", text, got, m.CheckText(text), want)
		}
		if mask.None.Text(text) != text || mask.None.CheckText(text) != nil {
			t.Errorf("%q is hidden with no mask", text)
		}
	}
}
