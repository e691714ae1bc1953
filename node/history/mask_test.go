package history

import (
	"testing"

	"github.com/treeline-net/treeline/node/config/mask"
)

func TestWhichKeysExceedAMask(t *testing.T) {
	sent := decodeMask(encodeMask(mask.Keeping(24, 48)))
	for key, want := range map[string]bool{
		"192.0.2.7": true, "192.0.2.0": true, "192.0.2.128/25": true, "192.0.2.0/24": false, "192.0.0.0/16": false,
		"2001:db8::7": true, "2001:db8::/64": true, "2001:db8::/48": false,
		"192.0.2.7: 1 to 2 ms": true, "2001:db8::7: over 5 ms": true, "192.0.2.0/24: 1 to 2 ms": false,
		"tcp 192.0.2.0:50000 > 198.51.100.9:443": true, "tcp 192.0.2.0:50000 > 198.51.100.0:443": false,
		"udp [2001:db8::7]:53 > [2001:db8::]:53": true, "udp [2001:db8::]:53 > [2001:db8::]:53": false,
		"tcp/443": false, "acme": false,
	} {
		if exceeds(key, sent) != want || exceeds(key, decodeMask(nil)) {
			t.Errorf("%q: want %v, and false with no mask", key, want)
		}
	}
}
