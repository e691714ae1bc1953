package spelling_test

import (
	"testing"

	"github.com/treeline-net/treeline/node/config/spelling"
)

func TestPrefix(t *testing.T) {
	for typed, want := range map[string]string{
		"192.0.2.7":            "192.0.2.7/32",
		"192.0.2.7/24":         "192.0.2.0/24",
		"2001:DB8::7":          "2001:db8::7/128",
		"fe80::1%eth0":         "fe80::1/128",
		"::ffff:192.0.2.7":     "192.0.2.7/32",
		"::ffff:192.0.2.0/120": "192.0.2.0/24",
		"::ffff:0:0/96":        "",
		"::ffff:192.0.2.0/64":  "::/64",
		"::ffff:192.0.2.0/129": "",
		"192.0.2":              "",
	} {
		if got, err := spelling.Prefix(typed); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%s gives %v and %v, want %q", typed, got, err, want)
		}
	}
}
